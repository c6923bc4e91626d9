// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "libop/model/row.h"

namespace op {

// The samples of one event, in one layer, that were taken while one process ran.
struct TaskKey {
  DomainId domain;
  Task task;
  std::optional<DomainId> serves;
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
