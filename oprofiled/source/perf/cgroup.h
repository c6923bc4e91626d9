// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <string>

#include "libop/base/unique_fd.h"

namespace op {

// Opens a cgroup for perf events, by its folder or by its path as /proc/PID/cgroup gives it. Null
// for an empty path. Throws Error.
std::shared_ptr<const UniqueFd> OpenCgroup(const std::string& path);

}  // namespace op
