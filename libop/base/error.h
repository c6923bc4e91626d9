// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace op {

// What failed, and what the user can do about it. Libraries throw it; only main prints it.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& problem, std::string remedy = "")
      : std::runtime_error(problem), remedy_(std::move(remedy)) {}

  const std::string& remedy() const { return remedy_; }
  // "PROBLEM; REMEDY", on one line.
  std::string Describe() const;

 private:
  std::string remedy_;
};

// A failed system call: "ACTION: <text of the errno value>".
class SystemError : public Error {
 public:
  SystemError(int cause, const std::string& action, std::string remedy = "");

  int cause() const { return cause_; }

 private:
  int cause_;
};

// Receives a line that the user should see while the work goes on.
using Notify = std::function<void(const std::string& line)>;

}  // namespace op
