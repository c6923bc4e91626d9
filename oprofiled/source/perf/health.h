// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "oprofiled/source/perf/perf_config.h"
#include "oprofiled/source/sample.h"

namespace op {

// Notices the events whose samples do not stand for all that happened. The kernel says nothing of
// it unasked, and a profile with such an event looks like any other.
class EventHealth {
 public:
  // Over all CPUs and since they were opened, by index in the plan.
  using Totals = std::map<std::uint32_t, PerfReading>;

  explicit EventHealth(const std::vector<PerfConfig::IndexedEvent>& events);

  // Sampling starts, and all earlier trouble is forgotten.
  void Begin(const Totals& totals);
  // Each returns what to enter in the ledger, for the time since it was last called.
  std::vector<Incident> Check(const Totals& totals);
  Incident NoteThrottle(std::uint32_t index, std::uint64_t stream, std::uint64_t time);
  // The whole milliseconds that this adds to the event's pauses.
  std::chrono::milliseconds NoteUnthrottle(std::uint32_t index, std::uint64_t stream,
                                           std::uint64_t time);

  // A line for each trouble from Begin to the last Check.
  std::vector<std::string> Warnings() const;

 private:
  struct State {
    Event event;
    PerfReading at_begin;
    PerfReading latest;
    std::uint64_t throttles = 0;
    std::chrono::nanoseconds paused{};              // over all CPUs
    std::map<std::uint64_t, std::uint64_t> pauses;  // that go on: their starts, by stream
  };

  std::map<std::uint32_t, State> states_;
};

}  // namespace op
