// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "libop/base/unique_fd.h"

namespace op::report {

// Opens the regular file at `path` as if `root` were the root folder: no link and no ".." leads out
// of it, even if a guest changes them meanwhile. Throws SystemError.
UniqueFd OpenConfined(const std::string& root, const std::string& path);

// Where `path` leads in the same way: `root` and then no link. Empty if it leads nowhere.
std::string ResolveConfined(const std::string& root, const std::string& path);

}  // namespace op::report
