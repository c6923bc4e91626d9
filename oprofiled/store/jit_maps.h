// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "libop/base/directory.h"
#include "libop/base/errands.h"

namespace op {

// Keeps with the session the /tmp/perf-PID.map in which a JIT compiler names its code. A process's
// /tmp can be on any file system, so errands open and read the maps.
class JitMaps {
 public:
  ~JitMaps();

  // Looks for the process's map, which is best done while it lives. Any thread may call it.
  void Watch(std::uint32_t pid);
  // Copies the lines that are new. A map that is slow to read waits for a later call. Throws Error.
  void CopyInto(const Directory& meta);

 private:
  struct Map;

  void Close(std::uint32_t pid, const std::shared_ptr<Map>& map);

  std::mutex mutex_;
  // Also of processes that had no map so far, for a last look once they have ended.
  std::map<std::uint32_t, std::shared_ptr<Map>> maps_;
  Errands errands_;
};

}  // namespace op
