// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <functional>

#include "opreport/cli/tool.h"

namespace op::report {

// Runs `report` again and again, until a signal ends the program. Its first run only sets its
// baseline. On a terminal, each later one replaces the screen, and is cut to fit.
[[noreturn]] void Watch(std::chrono::seconds period, Tool& tool,
                        const std::function<void()>& report);

}  // namespace op::report
