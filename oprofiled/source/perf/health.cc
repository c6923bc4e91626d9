// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/health.h"

#include <algorithm>

#include <fmt/core.h>

#include "libop/events/catalog.h"
#include "oprofiled/source/perf/relay.h"

namespace op {
namespace {

// The times are not all read at one instant. A real turn lasts a tick of the kernel or more.
PerfReading Between(const PerfReading& earlier, const PerfReading& later) {
  constexpr std::uint64_t kShortestTurn = 1'000'000;
  PerfReading change = later - earlier;
  if (change.running != 0 && change.enabled < change.running + kShortestTurn) {
    change.enabled = change.running;
  }
  return change;
}

}  // namespace

EventHealth::EventHealth(const std::vector<PerfConfig::IndexedEvent>& events) {
  const auto name_of = [](const PerfConfig::IndexedEvent& each) { return each.event.name; };
  for (const auto& [index, event] : events) {
    Event& named = states_[index].event = event;
    if (std::ranges::count(events, event.name, name_of) > 1) named.name = CanonicalSpec(event);
  }
}

void EventHealth::Begin(const Totals& totals) {
  for (const auto& [index, total] : totals) {
    State& state = states_.at(index);
    state = {.event = state.event, .at_begin = total, .latest = total};
  }
}

std::vector<Incident> EventHealth::Check(const Totals& totals) {
  std::vector<Incident> incidents;
  for (const auto& [index, total] : totals) {
    State& state = states_.at(index);
    if (state.event.kind == Event::Kind::kHardware &&
        Between(state.latest, total).was_multiplexed()) {
      incidents.push_back({"multiplexed", kHost, state.event.name});
    }
    state.latest = total;
  }
  return incidents;
}

Incident EventHealth::NoteThrottle(std::uint32_t index, std::uint64_t stream, std::uint64_t time) {
  constexpr std::size_t kMostPauses = 1 << 16;  // a task can end in one
  if (index == PerfRelay::kIndex) return {"throttled", kHost, "relay"};
  State& state = states_.at(index);
  ++state.throttles;
  if (state.pauses.size() >= kMostPauses) state.pauses.clear();
  state.pauses[stream] = time;
  return {"throttled", kHost, state.event.name};
}

std::chrono::milliseconds EventHealth::NoteUnthrottle(std::uint32_t index, std::uint64_t stream,
                                                      std::uint64_t time) {
  using std::chrono::floor;
  using std::chrono::milliseconds;
  if (index == PerfRelay::kIndex) return {};
  State& state = states_.at(index);
  const auto pause = state.pauses.extract(stream);
  if (!pause || time < pause.mapped()) return {};
  const milliseconds before = floor<milliseconds>(state.paused);
  state.paused += std::chrono::nanoseconds(time - pause.mapped());
  return floor<milliseconds>(state.paused) - before;
}

std::vector<std::string> EventHealth::Warnings() const {
  std::vector<std::string> warnings;
  for (const auto& [index, state] : states_) {
    std::string trouble = TroubleWith(state.event, Between(state.at_begin, state.latest));
    if (!trouble.empty()) warnings.push_back(std::move(trouble));
    if (state.throttles == 0) continue;
    warnings.push_back(fmt::format(
        "{} was throttled by the kernel {} times, for {:.3f} s over all CPUs, so samples are "
        "missing. {}, or raise the sysctl kernel.perf_event_max_sample_rate.",
        state.event.name, state.throttles, std::chrono::duration<double>(state.paused).count(),
        state.event.kind == Event::Kind::kTimer ? "Lower --timer-hz" : "Raise its count"));
  }
  return warnings;
}

}  // namespace op
