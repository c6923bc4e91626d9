// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "libop/base/directory.h"
#include "libop/session/system_paths.h"

namespace op {

// OProfile's driver statistics, which scripts and its own reports read as a tree of small files.
struct DriverStats {
  struct Cpu {
    std::uint64_t received = 0;
    std::uint64_t lost_overflow = 0;

    bool operator==(const Cpu&) const = default;
  };

  std::map<std::uint32_t, Cpu> cpus;
  std::uint64_t event_lost_overflow = 0;  // lost on the way to the session, for any other cause
  std::uint64_t lost_no_mapping = 0;
  std::uint64_t backtrace_lost_no_mapping = 0;

  // By path below `stats`.
  std::map<std::string, std::uint64_t> Files() const;
};

// Writes the files of a `stats` folder that have changed since the last call.
class StatsWriter {
 public:
  void Write(const Directory& parent, const DriverStats& stats);

 private:
  std::map<std::string, std::uint64_t> written_;
};

// /dev/oprofile. No driver is needed: these are plain files, which the daemon keeps up to date.
class Oprofilefs {
 public:
  // Creates what is missing.
  Oprofilefs(const SystemPaths& paths, std::string_view cpu_type, unsigned counters);
  static void Remove(const SystemPaths& paths);

  const Directory& folder() const { return folder_; }
  void Set(const std::string& relative_path, std::uint64_t value) const;
  std::uint64_t Get(const std::string& name) const;

 private:
  Directory folder_;
};

}  // namespace op
