// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/plan.h"

#include <chrono>

#include <fmt/core.h>

#include "libop/events/catalog.h"
#include "libop/platform/xen_counters.h"
#include "oprofiled/xen_sources.h"

namespace op {
namespace {

constexpr std::chrono::milliseconds kTrialLength(100);

class AnySample final : public SampleSink {
 public:
  void OnSample(const Sample& /*sample*/) override { has_come = true; }
  void OnLoss(const Loss& /*loss*/) override { has_come = true; }

  bool has_come = false;
};

// Why those counters are of no use here. Nothing if they deliver.
std::optional<std::string> Try(XenCounters counters, const Machine& machine) {
  if (counters == XenCounters::kVpmu) {
    if (const std::optional<Error> obstacle = VpmuObstacle(machine)) return obstacle->Describe();
  }
  try {
    const Notify quiet = [](const std::string&) {};
    const Event cycles = EventCatalog::ForCpuType(machine.xen_cpu_type)
                             .Resolve({"cycles:1000000"}, 0, quiet)
                             .front();
    const Recording trial{
        .plan = {.events = {{.event = cycles, .by_xen = true}}, .xen_counters = counters}};
    PerfConfig perf;
    if (Delivers(*OpenXenSources(trial, perf, quiet).front())) return std::nullopt;
    return fmt::format(
        "{}'s counters give no interrupts; if Xen runs in a virtual machine, give that a PMU",
        counters == XenCounters::kVpmu ? "vpmu" : "xenoprof");
  } catch (const Error& error) {
    return error.Describe();
  }
}

XenTrial ChooseXenCounters(const Machine& machine, SourceChoice source) {
  if (source == SourceChoice::kXenoprof) return {XenCounters::kXenoprof};
  if (source == SourceChoice::kVpmu) {
    if (std::optional<Error> obstacle = VpmuObstacle(machine)) throw std::move(*obstacle);
    return {XenCounters::kVpmu};
  }
  const std::optional<std::string> against_vpmu = Try(XenCounters::kVpmu, machine);
  if (!against_vpmu) return {XenCounters::kVpmu};
  const std::optional<std::string> against_xenoprof = Try(XenCounters::kXenoprof, machine);
  if (!against_xenoprof) return {XenCounters::kXenoprof};
  return {.obstacle = fmt::format("{} (and {})", *against_xenoprof, *against_vpmu)};
}

}  // namespace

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
  if (WantsXenCounters(machine, request)) request.xen = ChooseXenCounters(machine, request.source);
  SourcePlan plan = ChooseSources(machine, request);
  for (const std::string& notice : plan.notices) notify(notice);
  return plan;
}

}  // namespace op
