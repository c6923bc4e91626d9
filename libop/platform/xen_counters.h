// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/error.h"
#include "libop/platform/machine.h"

// What follows from the probes about Xen's hardware counters. All are pure functions.
namespace op {

// What only the hypervisor can tell.
struct XenFacts {
  enum class Xenoprof : std::uint8_t { kIdle, kInUse, kNotBuilt, kForbidden, kLacksThisCpu };

  std::optional<std::string> command_line;  // nothing if Xen will not show it
  Xenoprof xenoprof = Xenoprof::kIdle;
  bool is_zen = false;  // which no release of xenoprof supports

  bool has_xenoprof() const { return xenoprof == Xenoprof::kIdle || xenoprof == Xenoprof::kInUse; }
};

// On AMD, Xen takes a counter's interrupt only after it has left a PVH or HVM guest.
inline bool HasStaleHvmAddresses(std::string_view cpu_type) {
  return cpu_type.starts_with("x86-64/");
}

// Whether Xen's NMI watchdog runs, or may run for all that its command line shows.
bool MayHaveWatchdog(const XenFacts& xen);

// Whether Xen is known to have found none in the processor.
bool HasNoCounters(const Machine& machine, const XenFacts& xen);

// Each gives all that stands in the way, with remedies that together are enough.
std::vector<Error> XenoprofObstacles(const Machine& machine, const XenFacts& xen);
// Those of counting on each CPU. Samples need more.
std::vector<Error> VpmuObstacles(const Machine& machine, const XenFacts& xen);

}  // namespace op
