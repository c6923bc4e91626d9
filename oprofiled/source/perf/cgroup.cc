// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "oprofiled/source/perf/newer_abi.h"

namespace op {
namespace {

struct Hierarchy {
  std::string mount_point;
  decltype(statfs::f_type) type = 0;
};

// Perf events use the unified hierarchy, unless an old one has their controller.
Hierarchy HierarchyOfPerf() {
  Hierarchy found;
  const std::string mounts = ReadFile("/proc/self/mounts");
  for (const std::string_view line : SplitLines(mounts)) {
    const std::vector<std::string_view> words = SplitWords(line);
    if (words.size() < 4) continue;
    if (words[2] == "cgroup" && std::ranges::count(Split(words[3], ','), "perf_event") != 0) {
      return {std::string(words[1]), CGROUP_SUPER_MAGIC};
    }
    if (words[2] == "cgroup2" && found.type == 0) found = {std::string(words[1]), kCgroup2Magic};
  }
  if (found.type == 0)
    throw Error("no cgroups are mounted", "mount -t cgroup2 none /sys/fs/cgroup");
  return found;
}

}  // namespace

std::shared_ptr<const Cgroup> OpenCgroup(const std::string& path) {
  if (path.empty()) return nullptr;
  const Hierarchy hierarchy = HierarchyOfPerf();
  for (const std::string& folder : {path, hierarchy.mount_point + '/' + path}) {
    UniqueFd cgroup(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct statfs status {};
    if (cgroup && ::fstatfs(cgroup.get(), &status) == 0 && status.f_type == hierarchy.type) {
      return std::make_shared<const Cgroup>(
          Cgroup{AbsolutePath(folder).string(), std::move(cgroup)});
    }
  }
  throw Error(fmt::format("there is no cgroup {} in {}", path, hierarchy.mount_point),
              "give its folder there, or its path from /proc/PID/cgroup");
}

std::shared_ptr<const Cgroup> OpenSuccessor(const Cgroup& cgroup) {
  UniqueFd named(::open(cgroup.folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat before {};
  struct stat now {};
  if (!named || ::fstat(cgroup.fd.get(), &before) != 0 || ::fstat(named.get(), &now) != 0 ||
      now.st_dev != before.st_dev || now.st_ino == before.st_ino) {
    return nullptr;
  }
  return std::make_shared<const Cgroup>(Cgroup{cgroup.folder, std::move(named)});
}

}  // namespace op
