// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "libop/base/directory.h"

namespace op {

// Keeps with the session the /tmp/perf-PID.map in which a JIT compiler names its code.
class JitMaps {
 public:
  // Finds the process's map, which is best done while it lives. Cheap if it is already known.
  void Watch(std::uint32_t pid);
  // Copies the lines that are new. Throws Error.
  void CopyInto(const Directory& meta);

 private:
  struct Map {
    UniqueFd file;
    std::size_t copied = 0;
    unsigned quiet_flushes = 0;
  };

  // Returns how many bytes it has read.
  static std::size_t Copy(std::uint32_t pid, Map& map, const Directory& meta);

  std::map<std::uint32_t, Map> maps_;
  // Of the processes that had no map, for a last look once they have ended.
  std::map<std::uint32_t, std::optional<std::uint32_t>> users_;
};

}  // namespace op
