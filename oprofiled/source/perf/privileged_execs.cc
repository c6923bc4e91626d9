// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/privileged_execs.h"

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {

bool PrivilegedExecs::Note(const PerfRing::Record& record) {
  constexpr std::size_t kMostNamed = 10;
  const std::uint32_t type = record.header.type;
  if (type == PERF_RECORD_COMM && (record.header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    ByteReader reader(record.body);
    const auto pid = reader.Read<std::uint32_t>();
    reader.Read<std::uint32_t>();  // the thread
    const std::string_view name = AsText(reader.rest());
    starting_[pid] = name.substr(0, name.find('\0'));
    return false;
  }
  if (type != PERF_RECORD_MMAP2 && type != PERF_RECORD_EXIT) return false;
  const auto task = starting_.extract(Load<std::uint32_t>(record.body, 0));
  if (!task || type == PERF_RECORD_MMAP2) return false;
  if (escaped_.size() < kMostNamed) escaped_.insert(Printable(task.mapped()));
  return true;
}

std::string PrivilegedExecs::Warning() const {
  if (escaped_.empty()) return "";
  return fmt::format(
      "These programs, and all that they started, were not measured: {}. The kernel takes its "
      "events away from a program that is set-user-ID or set-group-ID, has capabilities or may not "
      "be read. As root, --system-wide and --cgroup do measure them.",
      Join({escaped_.begin(), escaped_.end()}, ", "));
}

}  // namespace op
