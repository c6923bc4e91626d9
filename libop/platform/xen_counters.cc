// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/platform/xen_counters.h"

#include <algorithm>
#include <array>

#include "libop/base/text.h"

namespace op {
namespace {

bool IsOff(std::string_view value) {
  constexpr std::array<std::string_view, 5> kOff = {"0", "no", "off", "false", "disable"};
  return std::ranges::count(kOff, value) != 0;
}

// Whether the last word that sets any of these options turns it on.
bool IsTurnedOn(const XenFacts& xen, const std::vector<std::string_view>& options) {
  const std::string line = xen.command_line.value_or("");
  bool is_on = false;
  for (std::string_view word : SplitWords(line)) {
    const bool is_negated = word.starts_with("no-");
    if (is_negated) word.remove_prefix(3);
    const std::string_view name = word.substr(0, word.find('='));
    if (std::ranges::count(options, name) == 0) continue;
    const std::string_view value = word.substr(std::min(name.size() + 1, word.size()));
    if (value != "rtm-abort") is_on = !is_negated && !IsOff(value);  // which is only about TSX
  }
  return is_on;
}

bool HasWatchdog(const XenFacts& xen) {
  return IsTurnedOn(xen, {"watchdog", "watchdog_timeout", "watchdog-timeout"});
}

Error NoCountersInProcessor() {
  return Error("Xen has found no counters that it can use in this processor",
               "if Xen runs in a virtual machine, give that a PMU");
}

}  // namespace

bool MayHaveWatchdog(const XenFacts& xen) { return !xen.command_line || HasWatchdog(xen); }

bool HasNoCounters(const Machine& machine, const XenFacts& xen) {
  // Every Intel processor with counters has the architectural ones, which xenoprof supports.
  const bool xenoprof_found_none = xen.xenoprof == XenFacts::Xenoprof::kLacksThisCpu &&
                                   !HasStaleHvmAddresses(machine.xen_cpu_type);
  const bool vpmu_found_none =
      machine.pmu_mode == "off" && IsTurnedOn(xen, {"vpmu"}) && !HasWatchdog(xen);
  return xenoprof_found_none || (vpmu_found_none && !xen.has_xenoprof());
}

std::vector<Error> XenoprofObstacles(const Machine& machine, const XenFacts& xen) {
  using enum XenFacts::Xenoprof;
  // No step in Xen helps against these, so none is named beside them.
  if (HasNoCounters(machine, xen)) return {NoCountersInProcessor()};
  if (xen.is_zen || xen.xenoprof == kLacksThisCpu) {
    return {Error("xenoprof does not support this processor")};
  }
  std::vector<Error> obstacles;
  if (!machine.is_xen_pv) {
    // Xen gives a PVH dom0 the same answer whether it has xenoprof or not.
    obstacles.emplace_back("xenoprof needs a PV dom0, and a Xen that was built with it",
                           "boot with dom0=pv a Xen that has CONFIG_XENOPROF");
  } else if (xen.xenoprof == kNotBuilt) {
    obstacles.emplace_back("this Xen has no xenoprof",
                           "build Xen (up to 4.21) with CONFIG_XENOPROF");
  } else if (xen.xenoprof == kForbidden) {
    obstacles.emplace_back("dom0 may not call xenoprof",
                           "turn off the kernel's lockdown, or allow it in Xen's XSM policy");
  }
  if (!HasStaleHvmAddresses(machine.xen_cpu_type) && !machine.pmu_mode.empty() &&
      machine.pmu_mode != "off") {
    obstacles.emplace_back("Xen's vPMU holds the counters", "boot Xen without the option vpmu");
  }
  if (MayHaveWatchdog(xen)) {
    obstacles.emplace_back(
        xen.command_line ? "xenoprof would end Xen's watchdog until the host reboots"
                         : "Xen hides its command line, and xenoprof would end any watchdog that "
                           "it has until the host reboots",
        "boot Xen without the option watchdog, or accept that with --source=xenoprof");
  }
  return obstacles;
}

std::vector<Error> VpmuObstacles(const Machine& machine, const XenFacts& xen) {
  const bool was_asked_for = IsTurnedOn(xen, {"vpmu"});
  const bool is_off = machine.pmu_mode == "off";
  if (HasNoCounters(machine, xen) || (was_asked_for && is_off && !HasWatchdog(xen))) {
    return {NoCountersInProcessor()};
  }
  std::vector<Error> obstacles;
  if (!machine.is_xen_pv) {
    obstacles.emplace_back("vpmu needs a PV dom0", "boot Xen with dom0=pv");
  } else if (machine.pmu_mode.empty()) {
    obstacles.emplace_back("this kernel cannot use Xen's vPMU",
                           "use one with CONFIG_XEN_HAVE_VPMU");
  }
  const bool is_on = !is_off && !machine.pmu_mode.empty();
  if (!is_on && !was_asked_for)
    obstacles.emplace_back("Xen's vPMU is off", "boot Xen with vpmu=on");
  if (!is_on && HasWatchdog(xen)) {
    obstacles.emplace_back("Xen's watchdog keeps its vPMU off",
                           "boot Xen without the option watchdog");
  }
  if (is_on && !machine.has_pmu) {
    obstacles.emplace_back("dom0's kernel found no counters in Xen's vPMU",
                           "see the lines about the PMU in dmesg and xl dmesg; if Xen runs in a "
                           "virtual machine, give that a PMU");
  }
  return obstacles;
}

}  // namespace op
