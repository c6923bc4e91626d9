// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/platform/xen_counters.h"

#include <algorithm>

#include "libop/events/event_spec.h"

namespace op {

std::optional<Error> VpmuObstacle(const Machine& machine) {
  if (!machine.is_dom0 || !machine.is_xen_pv) {
    return Error("vpmu needs a PV dom0", "boot Xen with dom0=pv");
  }
  if (machine.pmu_mode.empty()) {
    return Error("this kernel cannot use Xen's vPMU", "use one with CONFIG_XEN_HAVE_VPMU");
  }
  if (machine.pmu_mode == "off") {
    return Error("Xen's vPMU is off", "boot Xen with vpmu=on dom0_vcpus_pin, and without watchdog");
  }
  if (!machine.has_pmu) {
    return Error("dom0's kernel found no counters in Xen's vPMU",
                 "see the lines about the PMU in dmesg and xl dmesg; if Xen runs in a virtual "
                 "machine, give that a PMU");
  }
  if (!machine.has_btf) {
    return Error("vpmu needs the kernel's BTF", "use a kernel with CONFIG_DEBUG_INFO_BTF");
  }
  return std::nullopt;
}

bool ExpectsVpmu(const Machine& machine, SourceChoice source) {
  return (source == SourceChoice::kAuto || source == SourceChoice::kVpmu) && !VpmuObstacle(machine);
}

void PaceForVpmu(std::vector<Event>& events, const std::vector<EventSpec>& specs,
                 const Machine& machine) {
  constexpr std::uint32_t kInstructions = 0xc0;  // on Intel and AMD alike
  // A guess for all other events, such as a cache's hits and misses.
  constexpr double kCyclesForEach = 50;
  constexpr double kRoundTo = 1000;
  constexpr double kLargestCount = 2e9;
  const auto sharing = std::ranges::count(events, Event::Kind::kHardware, &Event::kind);
  const double cycles = machine.cpu_mhz * 1e6 / kVpmuRate * static_cast<double>(sharing);
  for (std::size_t index = 0; index < events.size(); ++index) {
    Event& event = events[index];
    if (event.kind != Event::Kind::kHardware || specs.at(index).count) continue;
    const bool is_frequent = event.counts_cycles || event.code == kInstructions ||
                             FoldEventName(event.name) == "instructions";
    const double count = std::min(is_frequent ? cycles : cycles / kCyclesForEach, kLargestCount);
    event.count = std::max(event.count, static_cast<std::uint32_t>(count / kRoundTo) *
                                            static_cast<std::uint32_t>(kRoundTo));
  }
}

}  // namespace op
