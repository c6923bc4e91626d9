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

void PlanEvent(SourcePlan& plan, const Machine& machine, const Event& event,
               const std::string& obstacle) {
  const bool is_hardware = event.kind == Event::Kind::kHardware;
  if (is_hardware && plan.uses_xenoprof) {
    plan.events.push_back({.event = event, .by_xenoprof = true});
    return;
  }
  if (event.kind == Event::Kind::kSoftware ||
      (is_hardware && machine.has_pmu && !machine.is_dom0)) {
    plan.events.push_back({.event = event, .by_perf = true});
    return;
  }
  if (is_hardware && !event.counts_cycles) {
    throw Error(fmt::format("cannot sample {}: {}", event.name, obstacle),
                "--event=TIMER works everywhere");
  }
  SourcePlan::Entry& timer = ShareTimer(plan, event.kernel, event.user);
  timer.by_perf = true;
  if (is_hardware) {
    timer.stands_in_for.push_back(event);
    plan.notices.push_back(fmt::format(
        "Using the timer in place of {}: {}. Its samples are labelled TIMER and measure time.",
        event.name, obstacle));
  }
}

void PlanGuests(SourcePlan& plan, const Machine& machine) {
  const bool has_timer = std::ranges::any_of(plan.events, [](const SourcePlan::Entry& entry) {
    return entry.event.kind == Event::Kind::kTimer;
  });
  if (!plan.uses_xenoprof) {
    if (!has_timer) plan.notices.emplace_back("Guests are sampled on the timer only.");
  } else if (machine.xen_cpu_type.starts_with("x86-64/")) {
    plan.hvm_addresses_are_stale = true;
    plan.notices.emplace_back(
        "On AMD, xenoprof cannot tell where a PVH or HVM guest was. Their events get no symbols, "
        "and they are polled as well, for a TIMER profile that has them.");
  } else {
    return;
  }
  ShareTimer(plan, !has_timer, !has_timer).by_poll = true;
}

void CheckPossible(const Machine& machine, const SourceRequest& request) {
  const bool needs_xen =
      request.source == SourceChoice::kPoll || request.source == SourceChoice::kXenoprof;
  if (request.wants_guests && !machine.is_dom0) {
    throw Error("there are no domains to sample: this machine is not a Xen dom0",
                "boot it under Xen, or leave out --passive-domains");
  }
  if (needs_xen && !machine.is_dom0) {
    throw Error(fmt::format("the source {} needs a Xen dom0", SourceChoiceName(request.source)),
                "use --source=auto");
  }
  if (request.wants_guests && request.source == SourceChoice::kPerf) {
    throw Error("the source perf cannot see Xen guests", "use --source=auto");
  }
  if (request.source == SourceChoice::kXenoprof && !WantsXenoprof(machine, request)) {
    throw Error("the source xenoprof counts only hardware events", "use --event=default");
  }
}

}  // namespace

const char* WhyNoCounters(const Machine& machine) {
  return machine.is_dom0 ? "Xen's counters are used by opcontrol, given --xen or a hardware event"
                         : "this machine has no performance counters (PMU)";
}

bool WantsXenoprof(const Machine& machine, const SourceRequest& request) {
  return machine.is_dom0 &&
         (request.source == SourceChoice::kAuto || request.source == SourceChoice::kXenoprof) &&
         std::ranges::count(request.events, Event::Kind::kHardware, &Event::kind) != 0;
}

SourcePlan ChooseSources(const Machine& machine, const SourceRequest& request) {
  CheckPossible(machine, request);
  const bool wants_xenoprof = WantsXenoprof(machine, request);
  SourcePlan plan{.uses_xenoprof = wants_xenoprof && !request.xenoprof_obstacle};
  std::string obstacle =
      machine.is_dom0 ? "--source rules out Xen's counters" : WhyNoCounters(machine);
  if (wants_xenoprof) obstacle = request.xenoprof_obstacle.value_or("");
  for (const Event& event : request.events) PlanEvent(plan, machine, event, obstacle);
  if (request.wants_guests) PlanGuests(plan, machine);

  if (plan.uses_xenoprof) {
    plan.notices.emplace_back(
        "Using xenoprof, whose samples name no process: dom0's programs are one row, "
        "domain0-apps.");
  } else if (request.wants_xen) {
    plan.notices.emplace_back(
        machine.is_dom0
            ? "Xen's own time is not measured: the timer cannot see the hypervisor, so its time "
              "counts for the instruction that entered it."
            : "--xen has no effect: this machine is not a Xen dom0. --xen=none forgets it.");
  }
  return plan;
}

}  // namespace op
