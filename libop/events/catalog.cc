// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/events/catalog.h"

#include <linux/perf_event.h>

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/format/cpu_type.h"

namespace op {
namespace {

struct KnownEvent {
  std::string_view spelling, name;
  std::uint32_t code, unit_mask, type, config;
};

constexpr KnownEvent kKnownEvents[] = {
    {"cycles", "CPU_CLK_UNHALTED", 0x3c, 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cycles", "CPU_CYCLES", 0x3c, 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cycles", "GLOBAL_POWER_EVENTS", 0x3c, 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", "INST_RETIRED", 0xc0, 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"l3-misses", "LLC_MISSES", 0x2e, 0x41, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"l3-refs", "LLC_REFS", 0x2e, 0x4f, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cpu-clock", "CPU_CLOCK", 0x10000, 0, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"page-faults", "PAGE_FAULTS", 0x10002, 0, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"context-switches", "CONTEXT_SWITCHES", 0x10003, 0, PERF_TYPE_SOFTWARE,
     PERF_COUNT_SW_CONTEXT_SWITCHES},
};

Event ResolveOne(const std::string& spec, bool has_pmu) {
  const std::vector<std::string_view> fields = Split(spec, ':');
  const auto field = [&](std::size_t index, std::uint32_t absent) {
    if (index >= fields.size()) return absent;
    if (const auto number = ParseNumber<std::uint32_t>(fields[index], 0)) return *number;
    throw Error(fmt::format("Invalid event part \"{}\" in {}", fields[index], spec),
                "write NAME:COUNT:MASK:KERNEL:USER");
  };
  Event event;
  event.kernel = field(3, 1) != 0;
  event.user = field(4, 1) != 0;
  if (EqualsIgnoringCase(fields[0], "TIMER")) return event;
  const KnownEvent* const known = std::ranges::find_if(kKnownEvents, [&](const KnownEvent& row) {
    return EqualsIgnoringCase(fields[0], row.name) || EqualsIgnoringCase(fields[0], row.spelling);
  });
  if (known == std::end(kKnownEvents)) {
    throw Error(fmt::format("No event named {} is available", fields[0]), "ophelp lists them");
  }
  event.kind = known->type == PERF_TYPE_SOFTWARE ? Event::Kind::kSoftware : Event::Kind::kHardware;
  event.name = known->name;
  event.code = known->code;
  event.count = field(1, 100000);
  event.unit_mask = field(2, known->unit_mask);
  event.counts_cycles = known->spelling == "cycles";
  event.perf = {.type = known->type, .config = known->config};
  if (!has_pmu && event.kind == Event::Kind::kHardware && !event.counts_cycles) {
    throw Error(fmt::format("cannot count {}: this machine has no PMU", fields[0]),
                "use the timer (--event=default) or a software event such as page-faults");
  }
  return event;
}

}  // namespace

EventCatalog EventCatalog::ForCpuType(std::string_view cpu_type) {
  const CpuType* const type = FindCpuType(cpu_type);
  if (type == nullptr) throw Error(fmt::format("cpu_type '{}' is not valid", cpu_type));
  EventCatalog catalog;
  catalog.cpu_type_ = cpu_type;
  catalog.counters_ = type->counters;
  return catalog;
}

std::string EventCatalog::DefaultEventSpec() const {
  return cpu_type_ == kTimerCpuType ? "" : "CPU_CLK_UNHALTED:100000:0:1:1";
}

std::vector<Event> EventCatalog::Resolve(const std::vector<std::string>& specs, unsigned,
                                         const Notify&) const {
  const bool has_pmu = cpu_type_ != kTimerCpuType;
  const std::string default_spec = has_pmu ? DefaultEventSpec() : "TIMER";
  std::vector<Event> events;
  for (const std::string& spec : specs) {
    const Event event = ResolveOne(spec == "default" ? default_spec : spec, has_pmu);
    if (std::ranges::count(events, event) != 0) {
      throw Error("All events must be distinct", fmt::format("give {} once", spec));
    }
    events.push_back(event);
  }
  for (std::uint32_t i = 0; i < events.size(); ++i) events[i].counter = i;
  return events;
}

std::string CanonicalSpec(const Event& event) {
  return fmt::format("{}:{}:{}:{:d}:{:d}", event.name, event.count, event.unit_mask, event.kernel,
                     event.user);
}

}  // namespace op
