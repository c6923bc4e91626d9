// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <string>

#include "libop/base/unique_fd.h"

namespace op {

struct Cgroup {
  std::string folder;
  UniqueFd fd;
};

// Opens a cgroup for perf events, by its folder or by its path as /proc/PID/cgroup gives it. Null
// for an empty path. Throws Error.
std::shared_ptr<const Cgroup> OpenCgroup(const std::string& path);

// The cgroup that has taken its place, as when a service is restarted. Null if there is none.
std::shared_ptr<const Cgroup> OpenSuccessor(const Cgroup& cgroup);

}  // namespace op
