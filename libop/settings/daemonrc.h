// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

#include "libop/settings/settings.h"

namespace op {

// daemonrc holds KEY=value lines. It is data: nothing in it is expanded or run.
// Throws Error, naming `file_name` and the line.
Settings ParseDaemonrc(std::string_view text, const std::string& file_name);
std::string FormatDaemonrc(const Settings& settings);

}  // namespace op
