// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "oprofiled/guest/guest_kernel.h"
#include "oprofiled/guest/page_tables.h"

namespace op {

inline constexpr std::size_t kMaxModules = 2048;

// The modules that a guest has loaded, with their names as it wrote them.
std::vector<LoadedModule> ListModules(VirtualMemory& memory, const ModuleLayout& layout);

}  // namespace op
