// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <vector>

#include "libop/base/command_line.h"
#include "libop/settings/settings.h"

namespace op {

// The options that are saved in daemonrc. Each checks its value and adds to `changes`.
std::vector<Option> SettingOptions(std::vector<std::function<void(Settings&)>>& changes);

}  // namespace op
