// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/error.h"

#include <cctype>
#include <system_error>

namespace op {

std::string Error::Describe() const {
  std::string line = what();
  if (remedy_.empty()) return line;
  // Some of OProfile's messages, which scripts look for, are whole sentences.
  if (!line.ends_with('.') && !line.ends_with('?')) return line + "; " + remedy_;
  const std::size_t remedy = line.append(" ").size();
  line += remedy_;
  line[remedy] = static_cast<char>(std::toupper(static_cast<unsigned char>(line[remedy])));
  return line;
}

SystemError::SystemError(int cause, const std::string& action, std::string remedy)
    : Error(action + ": " + std::generic_category().message(cause), std::move(remedy)),
      cause_(cause) {}

}  // namespace op
