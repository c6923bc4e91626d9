// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>

#include "libop/base/text.h"

namespace op {

// How notices and --status name a guest that is sampled from outside.
inline std::string PassiveTitle(std::uint32_t id, std::string_view name) {
  return "Passive domain " + std::to_string(id) + " (" + Printable(name) + ")";
}

}  // namespace op
