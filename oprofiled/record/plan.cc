// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/record/plan.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/events/catalog.h"
#include "oprofiled/record/xen_sources.h"
#include "oprofiled/record/xen_survey.h"

namespace op {
namespace {

constexpr std::chrono::milliseconds kTrialLength(100);

class AnySample final : public SampleSink {
 public:
  void OnSample(const Sample& /*sample*/) override { has_come = true; }
  void OnLoss(const Loss& /*loss*/) override { has_come = true; }

  bool has_come = false;
};

void Quiet(const std::string& /*notice*/) {}

Event CyclesOf(const Machine& machine) {
  return EventCatalog::ForCpuType(machine.xen_cpu_type)
      .Resolve({"cycles:1000000"}, 0, Quiet)
      .front();
}

std::vector<std::string> Descriptions(const std::vector<Error>& obstacles) {
  std::vector<std::string> lines(obstacles.size());
  std::ranges::transform(obstacles, lines.begin(), &Error::Describe);
  return lines;
}

std::string AllOf(const std::vector<Error>& obstacles) {
  return Join(Descriptions(obstacles), "; and ");
}

// How often the events that were given no count occur beside cycles, which also tells how often
// they will on a CPU that is busier than now. Plain counting needs no interrupt.
std::map<std::uint32_t, double> MeasureUnderVpmu(const Machine& machine,
                                                 const std::vector<Event>& events) {
  SourcePlan plan{.events = {{.event = CyclesOf(machine), .by_xen = true}},
                  .xen_counters = XenCounters::kVpmu,
                  .can_sample = false};
  for (const Event& event : events) {
    if (event.kind == Event::Kind::kHardware && event.has_usual_count && !event.is_frequent) {
      plan.events.push_back({.event = event, .by_xen = true});
    }
  }
  if (plan.events.size() == 1) return {};
  const std::unique_ptr<XenCounterSource> source = OpenXenCounters(plan, {}, Quiet);
  AnySample unused;
  source->Start(unused);
  std::this_thread::sleep_for(kTrialLength);
  source->Stop();
  std::vector<double> totals(plan.events.size());
  for (const CpuCount& one : source->ReadCounts())
    totals.at(one.event) += static_cast<double>(one.count);
  std::map<std::uint32_t, double> densities;
  for (std::size_t index = 1; index < totals.size() && totals.front() > 0; ++index) {
    densities[plan.events[index].event.counter] = totals[index] / totals.front();
  }
  return densities;
}

XenTrial ChooseAmong(const XenSurvey& survey, const Machine& machine,
                     const SourceRequest& request) {
  XenTrial trial = survey.Describe();
  const auto choose = [&](XenCounters counters) {
    trial.counters = counters;
    return trial;
  };
  if (request.source == SourceChoice::kXenoprof) {
    trial.ends_watchdog = MayHaveWatchdog(survey.facts());
    XenFacts accepted = survey.facts();
    accepted.command_line = "";
    const std::vector<Error> obstacles = XenoprofObstacles(machine, accepted);
    if (!obstacles.empty()) throw Error(AllOf(obstacles));
    return choose(XenCounters::kXenoprof);
  }

  std::vector<Error> against_vpmu = survey.AgainstVpmuCounts();
  const bool can_count = request.only_counts && against_vpmu.empty();
  std::ranges::move(survey.AgainstVpmuSamples(), std::back_inserter(against_vpmu));
  if (against_vpmu.empty() && request.source == SourceChoice::kAuto) {
    if (auto failure = TryXenCounters(XenCounters::kVpmu, machine))
      against_vpmu.push_back(*failure);
  }
  if (against_vpmu.empty()) return choose(XenCounters::kVpmu);

  std::vector<Error> against_xenoprof = survey.AgainstXenoprof();
  if (against_xenoprof.empty() && request.source == SourceChoice::kAuto) {
    const std::optional<Error> failure = TryXenCounters(XenCounters::kXenoprof, machine);
    if (!failure) return choose(XenCounters::kXenoprof);
    against_xenoprof.push_back(*failure);
  }
  if (can_count) {
    trial.against_samples = Descriptions(against_vpmu);
    return choose(XenCounters::kVpmu);
  }
  if (request.source == SourceChoice::kVpmu) throw Error(AllOf(against_vpmu));
  const std::string first = AllOf(against_xenoprof), second = AllOf(against_vpmu);
  trial.obstacle = first == second ? first : fmt::format("{} (and {})", first, second);
  return trial;
}

XenTrial ChooseXenCounters(const Machine& machine, const SourceRequest& request) {
  std::optional<XenSurvey> survey;
  try {
    survey.emplace(machine);
  } catch (const Error& error) {
    if (request.source != SourceChoice::kAuto) throw;
    return {.obstacle = error.Describe()};
  }
  XenTrial trial = ChooseAmong(*survey, machine, request);
  if (trial.counters == XenCounters::kVpmu && !request.only_counts) {
    trial.events_a_cycle = MeasureUnderVpmu(machine, request.events);
  }
  return trial;
}

}  // namespace

std::optional<Error> TryXenCounters(XenCounters counters, const Machine& machine) {
  try {
    const SourcePlan plan{.events = {{.event = CyclesOf(machine), .by_xen = true}},
                          .xen_counters = counters};
    if (Delivers(*OpenXenCounters(plan, {}, Quiet))) return std::nullopt;
    return Error(fmt::format("{}'s counters give no interrupts",
                             counters == XenCounters::kVpmu ? "vpmu" : "xenoprof"),
                 "if Xen runs in a virtual machine, give that a PMU");
  } catch (const Error& error) {
    return error;
  }
}

bool Delivers(SampleSource& source) {
  AnySample sample;
  source.Start(sample);
  // The loop itself is the work that makes the cycles.
  const auto end = std::chrono::steady_clock::now() + kTrialLength;
  while (!sample.has_come && std::chrono::steady_clock::now() < end) {
    source.Drain(sample, SampleSource::Drained::kRoutinely);
  }
  source.Stop();
  source.Drain(sample, SampleSource::Drained::kForGood);
  return sample.has_come;
}

SourcePlan PlanSources(const Machine& machine, SourceRequest request, const Notify& notify) {
  if (machine.is_dom0) ReleaseXenAfterCrash();
  if (WantsXenCounters(machine, request)) request.xen = ChooseXenCounters(machine, request);
  SourcePlan plan = ChooseSources(machine, request);
  for (const std::string& notice : plan.notices) notify(notice);
  return plan;
}

}  // namespace op
