// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/platform/pacing.h"

#include <gmock/gmock.h>

#include "libop/events/catalog.h"

namespace op {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const Machine kXenHost{
    .is_dom0 = true, .cpu_mhz = 3000, .xen_cpu_type = "i386/skylake", .has_module = true};
const Machine kLinuxHost{.has_pmu = true, .cpu_mhz = 3000, .max_sample_rate = 100000};

std::vector<Event> Resolved(const std::vector<std::string>& specs,
                            const char* cpu = "i386/skylake") {
  return EventCatalog::ForCpuType(cpu).Resolve(specs, 0, [](const std::string&) {});
}

std::vector<std::uint32_t> CountsOf(const SourcePlan& plan) {
  std::vector<std::uint32_t> counts;
  counts.reserve(plan.events.size());
  for (const SourcePlan::Entry& entry : plan.events) counts.push_back(entry.event.count);
  return counts;
}

TEST(Pace, RaisesACountThatCouldHangXenAndKeepsWhatWasAskedFor) {
  const SourcePlan plan = ChooseSources(
      kXenHost, {.events = Resolved({"cycles:3000", "INST_RETIRED:6000", "l3-misses:500"}),
                 .xen = {XenCounters::kXenoprof}});
  EXPECT_THAT(CountsOf(plan), ElementsAre(100000, 100000, 1000));
  EXPECT_EQ(plan.events[0].stands_in_for.at(0).count, 3000U);
  EXPECT_THAT(plan.notices,
              Contains(HasSubstr("The count of cycles is raised from 3000 to 100000")));
}

TEST(Pace, KnowsTheFrequentEventsOfOlderTablesAndLeavesTheOthers) {
  const SourcePlan plan = ChooseSources(
      kXenHost, {.events = Resolved({"RESOURCE_STALLS:6000", "LLC_MISSES:6000"}, "i386/core_2"),
                 .xen = {XenCounters::kXenoprof}});
  EXPECT_THAT(CountsOf(plan), ElementsAre(100000, 6000));
}

TEST(Pace, LeavesAnActiveGuestTheCountsOfDom0) {
  EXPECT_THAT(
      CountsOf(ChooseSources({}, {.events = Resolved({"cycles:3000"}), .joins_xenoprof = true})),
      ElementsAre(3000));
}

TEST(Pace, SuitsTheDefaultEventToTheNumberOfCpus) {
  const auto plan = [](std::uint32_t cpus) {
    return ChooseSources(kLinuxHost, {.events = Resolved({"default"}), .cpus = cpus});
  };
  EXPECT_THAT(CountsOf(plan(16)), ElementsAre(100000));
  EXPECT_THAT(plan(16).notices, IsEmpty());
  EXPECT_THAT(CountsOf(plan(256)), ElementsAre(2000000));
  EXPECT_THAT(plan(256).notices, ElementsAre(HasSubstr("256 CPUs")));
  EXPECT_THAT(
      CountsOf(ChooseSources(kXenHost, {.events = Resolved({"default"}),
                                        .xen = {.counters = XenCounters::kXenoprof, .cpus = 256}})),
      ElementsAre(2000000));
}

TEST(Pace, StaysBelowTheRateAtWhichTheKernelThrottles) {
  Machine machine = kLinuxHost;
  machine.max_sample_rate = 8000;
  EXPECT_THAT(CountsOf(ChooseSources(machine, {.events = Resolved({"default", "l3-misses"})})),
              ElementsAre(500000, 10007));
}

#ifdef __x86_64__
TEST(Pace, ThinsOutTheCopiesOfStacksOnALargeMachine) {
  const auto stride = [](std::uint32_t cpus, Unwinding unwinding) {
    return ChooseSources(
               {}, {.events = {Event()}, .unwinding = unwinding, .timer_hz = 1000, .cpus = cpus})
        .timer_stride;
  };
  EXPECT_EQ(stride(32, Unwinding::kAuto), 1U);
  EXPECT_EQ(stride(256, Unwinding::kAuto), 8U);
  EXPECT_EQ(stride(256, Unwinding::kFramePointers), 1U);
}
#endif

TEST(Pace, UnderVpmuChoosesTheOpenCountsByTheirMeasuredRates) {
  const std::vector<Event> events =
      Resolved({"cycles", "instructions", "l3-hits", "l3-misses:7000"});
  const auto counts = [&](double hits_a_cycle) {
    return CountsOf(
        ChooseSources(kXenHost, {.events = events,
                                 .xen = {.counters = XenCounters::kVpmu,
                                         .events_a_cycle = {{events[2].counter, hits_a_cycle}}}}));
  };
  EXPECT_THAT(counts(0.03), ElementsAre(72747000, 64378000, 2000000, 7000));
  EXPECT_EQ(counts(0.0003).at(2), 20000U);
  EXPECT_THAT(CountsOf(ChooseSources(
                  kXenHost, {.events = Resolved({"default"}), .xen = {XenCounters::kVpmu}})),
              ElementsAre(15000000));
}

}  // namespace
}  // namespace op
