// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "opreport/select/feedback.h"

namespace op::report {

// Fetches files by build ID from the servers in DEBUGINFOD_URLS. Without any, it does nothing.
class Debuginfod {
 public:
  enum class Kind : std::uint8_t { kExecutable, kDebugInfo };

  explicit Debuginfod(const Feedback& feedback);
  Debuginfod(const Debuginfod&) = delete;
  Debuginfod& operator=(const Debuginfod&) = delete;
  ~Debuginfod();

  // The path of the file in the user's cache, or "".
  std::string Fetch(Kind kind, const std::string& build_id);

 private:
  class Client;

  const Feedback& feedback_;
  bool enabled_;
  std::unique_ptr<Client> client_;
};

}  // namespace op::report
