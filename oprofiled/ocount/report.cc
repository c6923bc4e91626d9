// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/ocount/report.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

using Count = PerfCounters::Count;

std::string MaskOf(const EventSpec& event) {
  const std::optional<std::uint32_t> number = ParseNumber<std::uint32_t>(event.mask, 0);
  return number ? fmt::format("{:#x}", *number) : event.mask;
}

std::size_t LabelWidth(const std::vector<EventSpec>& events) {
  std::size_t width = 0;
  for (const EventSpec& event : events) {
    width = std::max(
        width, event.name.size() + 1 + MaskOf(event).size() + (event.kernel || event.user ? 3 : 0));
  }
  return width + 8;
}

std::string Duration(std::chrono::nanoseconds elapsed) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(elapsed).count();
  if (seconds == 0) return fmt::format("{} nanoseconds", elapsed.count());
  if (seconds < 60)
    return fmt::format("{:.1f} seconds", std::chrono::duration<double>(elapsed).count());
  return fmt::format(" {} minute{} and {} seconds", seconds / 60, seconds < 120 ? "" : "s",
                     seconds % 60);
}

bool IsScaled(const std::vector<Count>& counts) {
  return std::ranges::any_of(counts, &PerfReading::was_multiplexed, &Count::reading);
}

// Each CPU or thread is scaled by its own share before they are added up.
std::vector<Count> Scaled(std::vector<Count> counts) {
  for (Count& count : counts) count.reading.count = ScaledCount(count.reading);
  return counts;
}

}  // namespace

std::string LabelOf(const EventSpec& event) {
  std::string label = event.name;
  const bool has_modes = event.kernel || event.user;
  if (has_modes || !event.mask.empty()) label += ':' + MaskOf(event);
  if (has_modes)
    label += fmt::format(":{:d}:{:d}", event.kernel.value_or(true), event.user.value_or(true));
  return label;
}

std::string WithCommas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::uint64_t ScaledCount(const PerfReading& reading) {
  if (reading.running == 0 || reading.running >= reading.enabled) return reading.count;
  return static_cast<std::uint64_t>(
      std::round(static_cast<double>(reading.count) / reading.share()));
}

TableRow PeriodCells(std::chrono::system_clock::time_point end, std::chrono::nanoseconds length) {
  using Seconds = std::chrono::duration<double>;
  return {Cell::Decimal(Seconds(end.time_since_epoch()).count(), 3),
          Cell::Decimal(Seconds(length).count(), 3)};
}

std::vector<Count> SumOverPlaces(const std::vector<Count>& counts) {
  std::vector<Count> sums;
  for (const Count& count : counts) {
    if (count.event >= sums.size()) sums.resize(count.event + 1);
    sums[count.event].event = count.event;
    sums[count.event].reading += count.reading;
  }
  return sums;
}

std::vector<Count> CountReport::Shown(const std::vector<Count>& counts) const {
  const std::vector<Count> shown = IsScaled(counts) ? Scaled(counts) : counts;
  return rows == Rows::kByEvent ? SumOverPlaces(shown) : shown;
}

TableWriter CountReport::DataWriter(TableFormat format) {
  return {format,
          "counts",
          {"time", "seconds", "cpu", "thread", "event", "count", "estimated", "coverage"}};
}

std::vector<TableRow> CountReport::DataRows(const std::vector<Count>& counts,
                                            const TableRow& period) const {
  const bool is_scaled = IsScaled(counts);
  std::vector<TableRow> table;
  for (const auto& [place, event, reading] : Shown(counts)) {
    const bool had_no_counter = reading.enabled != 0 && reading.running == 0;
    TableRow& row = table.emplace_back(period);
    row.insert(row.end(), {rows == Rows::kByCpu ? Cell::Number(place) : Cell(),
                           rows == Rows::kByThread ? Cell::Number(place) : Cell(),
                           Cell::Text(LabelOf(events.at(event))),
                           had_no_counter ? Cell::NotMeasured() : Cell::Number(reading.count),
                           Cell::Flag(is_scaled && reading.running < reading.enabled),
                           Cell::Decimal(reading.share() * followed, 4)});
  }
  return table;
}

std::string CountReport::Table(const std::vector<Count>& counts) const {
  const bool is_scaled = IsScaled(counts);
  const auto line = [&](std::string_view event, std::string_view place, std::string_view count,
                        std::string_view share) {
    return fmt::format("\t{:{}}{}{:25}{}\n", event, LabelWidth(events),
                       rows == Rows::kByEvent ? "" : fmt::format("{:10}", place), count, share);
  };
  std::string text;
  if (!brief) {
    text = fmt::format("Event counts ({}) for {}:\n", is_scaled ? "scaled" : "actual",
                       Printable(subject)) +
           line("Event", rows == Rows::kByCpu ? "CPU" : "Task ID", "Count", "% time counted");
  }
  for (const auto& [place, event, reading] : Shown(counts)) {
    const std::string label = LabelOf(events.at(event));
    std::string share = fmt::format("{:.2f}", 100 * followed * (is_scaled ? reading.share() : 1));
    if (reading.enabled == 0) share = brief && rows != Rows::kByEvent ? "0" : "Event not counted";
    if (!brief) {
      text += line(label, std::to_string(place), WithCommas(reading.count), share);
      continue;
    }
    if (rows != Rows::kByEvent) text += fmt::format("{},", place);
    text += fmt::format("{},{},{}\n", label, reading.count, share);
  }
  return text;
}

std::string CountReport::Total(const std::vector<Count>& counts,
                               std::chrono::nanoseconds elapsed) const {
  if (brief) return '\n' + Table(counts);
  return fmt::format("\nEvents were actively counted for {}.\n{}", Duration(elapsed),
                     Table(counts));
}

std::string CountReport::Timestamp(std::chrono::system_clock::time_point now,
                                   bool with_tenths) const {
  const char* const label = !brief       ? "Current time (seconds since epoch): "
                            : is_command ? "timestamp,"
                                         : "t:";
  const double seconds = std::chrono::duration<double>(now.time_since_epoch()).count();
  return with_tenths ? fmt::format("\n{}{:.1f}\n", label, seconds)
                     : fmt::format("\n{}{:.0f}\n", label, std::floor(seconds));
}

}  // namespace op
