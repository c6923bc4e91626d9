// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "libop/base/error.h"
#include "opcontrol/command.h"

namespace op {

// Loads oprofile.ko, if it is installed and the command has a use for it. Nothing depends on that.
void LoadModuleFor(const Command& command, const Notify& notify);
void UnloadModule(const Notify& notify);

}  // namespace op
