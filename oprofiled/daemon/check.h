// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "libop/platform/machine.h"

namespace op {

// What can be profiled here, and for each thing that cannot, the step that would enable it. It
// changes nothing, so it is safe beside a recording.
std::vector<std::string> CheckMachine(const Machine& machine);

}  // namespace op
