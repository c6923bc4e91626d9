// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/platform/source_choice.h"

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/error.h"

namespace op {
namespace {

// The plan's one timer, which sees the modes that any of those who share it asked for.
SourcePlan::Entry& ShareTimer(SourcePlan& plan, bool kernel, bool user) {
  auto timer = std::ranges::find(plan.events, Event::Kind::kTimer,
                                 [](const SourcePlan::Entry& entry) { return entry.event.kind; });
  if (timer == plan.events.end()) {
    timer = plan.events.insert(timer, {.event = {.kernel = false, .user = false}});
  }
  timer->event.kernel |= kernel;
  timer->event.user |= user;
  return *timer;
}

void PlanEvent(SourcePlan& plan, const Machine& machine, const Event& event) {
  const bool has_counters = machine.has_pmu && !machine.is_dom0;
  if (event.kind == Event::Kind::kSoftware ||
      (event.kind == Event::Kind::kHardware && has_counters)) {
    plan.events.push_back({.event = event, .by_perf = true});
    return;
  }
  const char* const cause = WhyNoCounters(machine);
  if (event.kind == Event::Kind::kHardware && !event.counts_cycles) {
    throw Error(fmt::format("cannot sample {}: {}", event.name, cause),
                "use --event=default for the timer");
  }
  SourcePlan::Entry& timer = ShareTimer(plan, event.kernel, event.user);
  timer.by_perf = true;
  if (event.kind == Event::Kind::kHardware) {
    timer.stands_in_for.push_back(event);
    plan.notices.push_back(fmt::format(
        "Using the timer in place of {}: {}. Its samples are labelled TIMER and measure time.",
        event.name, cause));
  }
}

}  // namespace

const char* WhyNoCounters(const Machine& machine) {
  return machine.is_dom0 ? "Xen's performance counters are not available"
                         : "this machine has no performance counters (PMU)";
}

SourcePlan ChooseSources(const Machine& machine, const SourceRequest& request) {
  if (request.wants_guests && !machine.is_dom0) {
    throw Error("there are no domains to sample: this machine is not a Xen dom0",
                "boot it under Xen, or leave out --passive-domains");
  }
  SourcePlan plan;
  for (const Event& event : request.events) PlanEvent(plan, machine, event);

  if (request.wants_guests) {
    const bool has_timer = std::ranges::any_of(plan.events, [](const SourcePlan::Entry& entry) {
      return entry.event.kind == Event::Kind::kTimer;
    });
    ShareTimer(plan, !has_timer, !has_timer).by_poll = true;
    if (!has_timer) plan.notices.emplace_back("Guests are sampled on the timer only.");
  }
  if (request.wants_xen) {
    plan.notices.emplace_back(
        machine.is_dom0
            ? "Xen's own time is not measured: the timer cannot see the hypervisor, so its time "
              "counts for the instruction that entered it."
            : "--xen has no effect: this machine is not a Xen dom0. --xen=none forgets it.");
  }
  return plan;
}

}  // namespace op
