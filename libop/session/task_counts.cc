// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/task_counts.h"

#include <algorithm>
#include <vector>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/session/side_file.h"

namespace op {
namespace {

std::string FormatPid(std::int64_t pid) {
  if (pid == Task::kUnknown) return "-";
  return pid == Task::kSeveral ? "*" : std::to_string(pid);
}

std::optional<std::int64_t> ParsePid(std::string_view word) {
  if (word == "-") return Task::kUnknown;
  if (word == "*") return Task::kSeveral;
  return ParseNumber<std::uint32_t>(word);
}

// DOMAIN PID SERVES LAYER EVENT SAMPLES COMMAND
bool ParseLine(std::string_view line, TaskCounts& counts) {
  const std::vector<std::string_view> words = Split(line, ' ');
  if (words.size() < 7) return false;
  const auto pid = ParsePid(words[1]);
  const auto layer = ParseLayer(words[3]);
  const auto samples = ParseNumber(words[5]);
  const auto domain = DomainId::Parse(words[0]);
  const auto serves = DomainId::Parse(words[2]);
  if (!pid || !layer || !samples || !domain || (!serves && words[2] != "-")) return false;
  const Task task{*pid, UnescapeBytes({words[6].begin(), line.end()})};
  counts[{*domain, task, serves, *layer, std::string(words[4])}] += *samples;
  return true;
}

// Moves the `count` largest entries into `kept`, and returns the others with `blur` applied.
TaskCounts KeepLargest(const TaskCounts& counts, std::size_t count, TaskCounts& kept,
                       void (*blur)(TaskKey&)) {
  std::vector<std::pair<TaskKey, std::uint64_t>> entries(counts.begin(), counts.end());
  std::ranges::stable_sort(entries, std::greater(), [](const auto& entry) { return entry.second; });
  TaskCounts rest;
  for (std::size_t rank = 0; rank < entries.size(); ++rank) {
    auto& [key, samples] = entries[rank];
    if (rank >= count) blur(key);
    (rank < count ? kept : rest)[key] += samples;
  }
  return rest;
}

}  // namespace

std::string FormatTaskLines(const TaskCounts& counts) {
  std::string text;
  for (const auto& [key, samples] : counts) {
    text += fmt::format("{} {} {} {} {} {} {}\n", key.domain.Label(), FormatPid(key.task.pid),
                        key.serves ? key.serves->Label() : "-", LayerName(key.layer), key.event,
                        samples, EscapeBytes(key.task.command));
  }
  return text;
}

TaskCounts ParseTasks(std::string_view text) {
  TaskCounts counts;
  std::size_t number = 1;
  for (const std::string_view line : JournalLines(text, kTasksHeading)) {
    ++number;
    if (!ParseLine(line, counts)) throw Error(fmt::format("its line {} is damaged", number));
  }
  return counts;
}

TaskCounts FoldTasks(TaskCounts counts, std::size_t limit) {
  if (counts.size() <= limit) return counts;
  TaskCounts kept;
  counts = KeepLargest(counts, limit / 2, kept, [](TaskKey& key) {
    if (key.task.pid != Task::kUnknown) key.task.pid = Task::kSeveral;
  });
  counts = KeepLargest(counts, limit / 4, kept, [](TaskKey& key) {
    key.task.command.clear();
    key.serves.reset();
  });
  for (const auto& [key, samples] : counts) kept[key] += samples;
  return kept;
}

}  // namespace op
