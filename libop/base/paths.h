// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "libop/base/error.h"

namespace op {

// Paths as the strings that sample files and reports have. None of these throws.

std::string_view BaseName(std::string_view path);
std::string DirName(std::string_view path);

// Absolute and free of links. A path that does not exist is returned as it is.
std::string RealPath(const std::string& path);
// As RealPath, but a link at the end keeps its name, and the last part need not exist.
std::string RealPathOfEntry(const std::string& path);
// From the working folder, without "." or "..". Links are not followed.
std::string NormalPath(const std::string& path);

bool Exists(const std::string& path);
bool IsDirectory(const std::string& path);
bool IsRegularFile(const std::string& path);

// Calls `visit` with the path of all but the folders below `folder`. It enters no linked folder,
// and names on `notify` those that it may not read.
void WalkFiles(const std::string& folder, const std::function<void(const std::string&)>& visit,
               const Notify& notify, const std::set<std::string>& skipped_folders = {});

}  // namespace op
