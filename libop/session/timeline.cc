// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/timeline.h"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/session/side_file.h"

namespace op {
namespace {

// Each divides the next, so an entry always fits in one longer stretch.
std::uint32_t StretchAt(std::int64_t age) {
  constexpr std::int64_t kHour = 3600;
  if (age < kHour / 6) return 1;
  if (age < 2 * kHour) return 10;
  if (age < 24 * kHour) return 60;
  return age < 30 * 24 * kHour ? 3600 : 86400;
}

std::optional<TimelineEntry> ParseEntry(std::string_view line) {
  const std::vector<std::string_view> words = SplitWords(line);
  if (words.size() != 6) return std::nullopt;
  const auto time = ParseNumber<std::int64_t>(words[0]);
  const auto seconds = ParseNumber<std::uint32_t>(words[1]);
  const auto domain = DomainId::Parse(words[2]);
  const auto layer = ParseLayer(words[3]);
  const auto samples = ParseNumber(words[5]);
  constexpr std::int64_t kLatest = std::int64_t{1} << 40;  // leaves room for sums
  if (!time || *time < 0 || *time > kLatest || !seconds || !domain || !layer || !samples)
    return std::nullopt;
  return TimelineEntry{*time, *seconds, *domain, *layer, std::string(words[4]), *samples};
}

}  // namespace

std::string FormatTimelineEntries(const std::vector<TimelineEntry>& entries) {
  std::string text;
  for (const TimelineEntry& entry : entries) {
    text += fmt::format("{} {} {} {} {} {}\n", entry.time, entry.seconds, entry.domain.Label(),
                        LayerName(entry.layer), entry.event, entry.samples);
  }
  return text;
}

std::vector<TimelineEntry> ParseTimeline(std::string_view text) {
  std::vector<TimelineEntry> entries;
  for (const std::string_view line : JournalLines(text, kTimelineHeading)) {
    std::optional<TimelineEntry> entry = ParseEntry(line);
    if (!entry) throw Error(fmt::format("its entry {} is damaged", entries.size() + 1));
    entries.push_back(std::move(*entry));
  }
  return entries;
}

std::vector<TimelineEntry> Coarsen(const std::vector<TimelineEntry>& entries, std::int64_t now) {
  using Key = std::tuple<std::int64_t, std::uint32_t, DomainId, Layer, std::string_view>;
  std::map<Key, std::uint64_t> merged;
  for (const TimelineEntry& entry : entries) {
    const std::uint32_t seconds = std::max(entry.seconds, StretchAt(now - entry.time));
    const std::int64_t time = entry.time - entry.time % seconds;
    merged[{time, seconds, entry.domain, entry.layer, entry.event}] += entry.samples;
  }
  std::vector<TimelineEntry> coarse;
  for (const auto& [key, samples] : merged) {
    const auto& [time, seconds, domain, layer, event] = key;
    coarse.push_back({time, seconds, domain, layer, std::string(event), samples});
  }
  return coarse;
}

}  // namespace op
