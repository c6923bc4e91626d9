// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <string_view>

#include "libop/base/error.h"
#include "opreport/select/profile_spec.h"

namespace op::report {

// Runs the objdump on PATH, with no shell. Each line that it prints goes to `visit`, and each of
// its warnings to `notify`. Throws Error if it cannot be run, or fails.
void RunObjdump(const Words& arguments, const std::function<void(std::string_view)>& visit,
                const Notify& notify);

}  // namespace op::report
