// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/error.h"

#include <system_error>

namespace op {

std::string Error::Describe() const {
  return remedy_.empty() ? std::string(what()) : std::string(what()) + "; " + remedy_;
}

SystemError::SystemError(int cause, const std::string& action, std::string remedy)
    : Error(action + ": " + std::generic_category().message(cause), std::move(remedy)),
      cause_(cause) {}

}  // namespace op
