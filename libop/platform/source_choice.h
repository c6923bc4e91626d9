// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/events/event.h"
#include "libop/platform/machine.h"
#include "libop/session/settings.h"

namespace op {

struct SourceRequest {
  std::vector<Event> events;  // at least one
  bool wants_xen = false;     // --xen
  bool wants_guests = false;  // --passive-domains
  SourceChoice source = SourceChoice::kAuto;
  // What a trial of xenoprof has found against it.
  std::optional<std::string> xenoprof_obstacle = "only opcontrol uses Xen's counters";
};

// What will really be recorded, and by which source. A sample's event is an index into `events`.
struct SourcePlan {
  struct Entry {
    Event event;
    std::vector<Event> stands_in_for;
    bool by_perf = false;      // for this kernel and its processes
    bool by_poll = false;      // for guests
    bool by_xenoprof = false;  // for Xen, dom0 and guests
  };

  std::vector<Entry> events;
  bool uses_xenoprof = false;
  // Xenoprof has no true addresses in PVH and HVM guests, so those alone are polled as well.
  bool hvm_addresses_are_stale = false;
  std::vector<std::string> notices;  // where the plan falls short of the request
};

// For a machine on which no hardware event can be sampled.
const char* WhyNoCounters(const Machine& machine);

// Whether it matters if xenoprof delivers.
bool WantsXenoprof(const Machine& machine, const SourceRequest& request);

// A pure function. Throws Error if the request cannot be met even in part.
SourcePlan ChooseSources(const Machine& machine, const SourceRequest& request);

}  // namespace op
