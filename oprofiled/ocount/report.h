// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/events/event_spec.h"
#include "libop/table/table.h"
#include "oprofiled/source/perf/counters.h"

namespace op {

// ocount's output, in the layout of OProfile 1.4.
struct CountReport {
  enum class Rows : std::uint8_t { kByEvent, kByCpu, kByThread };

  std::vector<EventSpec> events;  // as the user gave them
  std::string subject;            // "the whole system", or a command's path
  bool is_command = false;
  Rows rows = Rows::kByEvent;
  bool brief = false;
  double followed = 1;  // the part of the subject's time on a CPU for which it had its events

  // The table alone, for an interval. If any event took turns, the counts are scaled up to the
  // whole time and marked so.
  std::string Table(const std::vector<PerfCounters::Count>& counts) const;
  std::string Total(const std::vector<PerfCounters::Count>& counts,
                    std::chrono::nanoseconds elapsed) const;
  std::string Timestamp(std::chrono::system_clock::time_point now, bool with_tenths) const;

  // The same counts for --format. Each row starts with `period`.
  static TableWriter DataWriter(TableFormat format);
  std::vector<TableRow> DataRows(const std::vector<PerfCounters::Count>& counts,
                                 const TableRow& period) const;
  // One for each row.
  std::vector<PerfCounters::Count> Shown(const std::vector<PerfCounters::Count>& counts) const;
};

// NAME[:MASK[:KERNEL:USER]]
std::string LabelOf(const EventSpec& event);
std::string WithCommas(std::uint64_t number);
// What it would have counted with a counter all the time.
std::uint64_t ScaledCount(const PerfReading& reading);
// The fields `time` and `seconds`.
TableRow PeriodCells(std::chrono::system_clock::time_point end, std::chrono::nanoseconds length);

// One count for each event.
std::vector<PerfCounters::Count> SumOverPlaces(const std::vector<PerfCounters::Count>& counts);

}  // namespace op
