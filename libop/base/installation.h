// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string_view>

#include "libop/base/files.h"

namespace op {

// Where the other parts of this package are. A program that runs from a build tree, which has a
// `source-tree` link beside it, uses that tree; an installed one uses the configured folders.
fs::path InstalledProgram(std::string_view name);
fs::path InstalledPlugin(std::string_view name);
fs::path InstalledEventTables();

}  // namespace op
