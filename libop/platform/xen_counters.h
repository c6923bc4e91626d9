// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/error.h"
#include "libop/events/event.h"
#include "libop/events/event_spec.h"
#include "libop/platform/machine.h"
#include "libop/session/settings.h"

// What follows from the probes about Xen's hardware counters. All are pure functions.
namespace op {

// Interrupts a second, over all events of a CPU, that Xen's scheduler lets vpmu deliver.
inline constexpr double kVpmuRate = 200;

// On AMD, Xen takes a counter's interrupt only after it has left a PVH or HVM guest.
inline bool HasStaleHvmAddresses(std::string_view cpu_type) {
  return cpu_type.starts_with("x86-64/");
}

// The first thing that vpmu needs and that the probes show to be missing, with its remedy.
std::optional<Error> VpmuObstacle(const Machine& machine);
bool ExpectsVpmu(const Machine& machine, SourceChoice source);

// Raises the counts that `specs`, which the events came from, left open, to suit kVpmuRate.
void PaceForVpmu(std::vector<Event>& events, const std::vector<EventSpec>& specs,
                 const Machine& machine);

}  // namespace op
