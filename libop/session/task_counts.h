// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "libop/session/timeline.h"

namespace op {

// The samples of one event, in one layer, that were taken while one process ran.
struct TaskKey {
  static constexpr std::int64_t kUnknown = -1;  // the source could not tell
  static constexpr std::int64_t kSeveral = -2;  // too small to be kept apart

  std::string domain;  // as in the ledger
  std::int64_t pid = kUnknown;
  std::string command;  // any bytes; empty if it is unknown, or if there are several
  std::string serves;   // the guest that this task of the host works for, or empty
  Layer layer = Layer::kApps;
  std::string event;  // EVENT.COUNT.MASK
  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the implicit "!= 0" for a pointer.
  std::strong_ordering operator<=>(const TaskKey&) const = default;
};
using TaskCounts = std::map<TaskKey, std::uint64_t>;

// The file is a heading and then lines, which may be appended, and add up.
inline constexpr std::string_view kTasksHeading = "oprofile-ng tasks 1\n";
std::string FormatTaskLines(const TaskCounts& counts);
// A last line without its end is ignored. Throws Error for any other damage.
TaskCounts ParseTasks(std::string_view text);

// If there are more than `limit` entries, merges the smallest by command, and the smallest of those
// by domain. The total of each domain, layer and event is unchanged.
TaskCounts FoldTasks(TaskCounts counts, std::size_t limit);

}  // namespace op
