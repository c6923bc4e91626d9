// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/oprofilefs.h"

#include <fcntl.h>

#include <cerrno>

#include <fmt/core.h>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace op {
namespace {

using Missing = Directory::Missing;

Directory FolderOf(const Directory& top, const fs::path& relative) {
  return top.Subdirectory(relative.parent_path().string(), Missing::kCreate);
}

}  // namespace

std::map<std::string, std::uint64_t> DriverStats::Files() const {
  std::map<std::string, std::uint64_t> files = {{"event_lost_overflow", event_lost_overflow},
                                                {"sample_lost_no_mapping", lost_no_mapping},
                                                {"sample_lost_no_mm", 0},
                                                {"bt_lost_no_mapping", backtrace_lost_no_mapping}};
  for (const auto& [number, cpu] : cpus) {
    const std::string folder = fmt::format("cpu{}/", number);
    files[folder + "sample_received"] = cpu.received;
    files[folder + "sample_lost_overflow"] = cpu.lost_overflow;
    files[folder + "backtrace_aborted"] = 0;
    files[folder + "sample_invalid_eip"] = 0;
  }
  return files;
}

void StatsWriter::Write(const Directory& parent, const DriverStats& stats) {
  if (!parent.Has("stats")) written_.clear();
  for (const auto& [name, value] : stats.Files()) {
    if (const auto old = written_.find(name); old != written_.end() && old->second == value) {
      continue;
    }
    const fs::path file = "stats/" + name;
    FolderOf(parent, file).UpdateFile(file.filename().string(), fmt::format("{}\n", value), parent);
    written_[name] = value;
  }
}

Oprofilefs::Oprofilefs(const SystemPaths& paths, std::string_view cpu_type, unsigned counters)
    : folder_(Directory::Open(paths.oprofilefs(), Missing::kCreate)) {
  if (TryReadFile(paths.oprofilefs() / "cpu_type") == cpu_type) return;

  for (const char* const name : {"enable", "dump", "buffer_size", "buffer_watershed",
                                 "cpu_buffer_size", "backtrace_depth", "timer/enabled"}) {
    Set(name, 0);
  }
  Set("pointer_size", sizeof(void*));
  for (unsigned counter = 0; counter < counters; ++counter) {
    for (const char* const name : {"enabled", "event", "count", "unit_mask", "kernel", "user"}) {
      Set(fmt::format("{}/{}", counter, name), 0);
    }
  }
  DriverStats zeros;
  for (long cpu = 0; cpu < ::sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    zeros.cpus[static_cast<std::uint32_t>(cpu)] = {};
  }
  StatsWriter().Write(folder_, zeros);
  folder_.ReplaceFile("cpu_type", cpu_type);  // last, as it marks the folder complete
}

void Oprofilefs::Remove(const SystemPaths& paths) {
  try {
    Directory::Open(paths.oprofilefs().parent_path(), Missing::kFail)
        .Remove(paths.oprofilefs().filename().string());
  } catch (const SystemError& error) {
    if (error.cause() != ENOENT) throw;
  }
}

void Oprofilefs::Set(const std::string& relative_path, std::uint64_t value) const {
  FolderOf(folder_, relative_path)
      .ReplaceFile(fs::path(relative_path).filename().string(), fmt::format("{}\n", value), 0644,
                   folder_);
}

std::uint64_t Oprofilefs::Get(const std::string& name) const {
  return ParseNumber(Trim(TryReadFile(folder_.path() / name).value_or("")), 0).value_or(0);
}

}  // namespace op
