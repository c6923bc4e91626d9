// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/events/counters.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <span>

#include <fmt/core.h>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace op {
namespace {

constexpr const char* kRemedy =
    "record them in separate runs, or with operf, which lets them take turns";

// `dead_ends` holds the sets of free counters already tried, which keeps the search short.
bool Place(std::span<Event* const> events, std::uint32_t free, std::set<std::uint32_t>& dead_ends) {
  if (events.empty()) return true;
  if (!dead_ends.insert(free).second) return false;
  Event& event = *events.front();
  const std::uint32_t usable = event.allowed_counters != 0 ? event.allowed_counters & free : free;
  for (std::uint32_t left = usable; left != 0; left &= left - 1) {
    event.counter = static_cast<std::uint32_t>(std::countr_zero(left));
    if (Place(events.subspan(1), free & ~(1U << event.counter), dead_ends)) return true;
  }
  return false;
}

// Intel has two extra registers for offcore responses, and one for each other such event.
void CheckExtraRegisters(const std::vector<Event*>& events) {
  constexpr std::uint32_t kOffcoreCodes[] = {0xb7, 0xbb, 0x2a, 0x2b};
  std::map<std::uint32_t, std::set<std::uint64_t>> values;
  for (const Event* event : events) {
    if (event->perf.config1 == 0) continue;
    const bool is_offcore = std::ranges::count(kOffcoreCodes, event->code) != 0;
    std::set<std::uint64_t>& in_use = values[is_offcore ? kOffcoreCodes[0] : event->code];
    in_use.insert(event->perf.config1);
    if (in_use.size() > (is_offcore ? 2U : 1U)) {
      throw Error(
          fmt::format("{} needs a register that other events of its kind have taken", event->name),
          kRemedy);
    }
  }
}

}  // namespace

void AllocateCounters(std::vector<Event>& events, unsigned counters) {
  std::vector<Event*> hardware;
  std::vector<std::string> names;
  for (Event& event : events) {
    if (event.kind != Event::Kind::kHardware) continue;
    hardware.push_back(&event);
    names.push_back(event.name);
  }
  if (hardware.size() > counters) {
    throw Error(fmt::format("Not enough hardware counters. Need {} counters but only has {}",
                            hardware.size(), counters),
                kRemedy);
  }
  CheckExtraRegisters(hardware);
  std::set<std::uint32_t> dead_ends;
  if (!Place(hardware, counters < 32 ? (1U << counters) - 1 : ~0U, dead_ends)) {
    throw Error(fmt::format("Couldn't allocate hardware counters for {}: some need the same one",
                            Join(names, ", ")),
                kRemedy);
  }
  std::uint32_t next = 0;
  for (Event& event : events) {
    if (event.kind == Event::Kind::kHardware) continue;
    while (std::ranges::count(hardware, next, &Event::counter) != 0) ++next;
    event.counter = next++;
  }
}

}  // namespace op
