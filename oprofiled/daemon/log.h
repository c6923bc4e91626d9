// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "libop/base/directory.h"
#include "libop/session/ledger.h"

namespace op {

// samples/oprofiled.log. A line that cannot be written is dropped: recording matters more.
class DaemonLog {
 public:
  // Until this is called, lines go to stderr, where the user is waiting, and are kept for the file.
  // Throws Error.
  void Open(const Directory& session_dir);

  bool is_open() const { return static_cast<bool>(file_); }

  void Line(const std::string& line);
  // "oprofiled EVENT DATE"
  void Milestone(const char* event);
  void Statistics(const Ledger& ledger);

 private:
  UniqueFd file_;
  std::vector<std::string> early_lines_;
};

}  // namespace op
