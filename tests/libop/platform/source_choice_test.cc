// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/platform/source_choice.h"

#include <gmock/gmock.h>

#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Event Cycles() {
  return {.kind = Event::Kind::kHardware,
          .name = "cycles",
          .count = 9,
          .kernel = false,
          .counts_cycles = true};
}
Event Misses() { return {.kind = Event::Kind::kHardware, .name = "LLC_MISSES"}; }

TEST(ChooseSources, UsesTheCountersWhereThereAreAny) {
  const SourcePlan plan = ChooseSources({.has_pmu = true}, {{Cycles(), Misses()}});
  ASSERT_EQ(plan.events.size(), 2u);
  EXPECT_EQ(plan.events[0].event, Cycles());
  EXPECT_TRUE(plan.events[1].by_perf);
  EXPECT_THAT(plan.notices, IsEmpty());
}

TEST(ChooseSources, LetsTheTimerStandInForCyclesAndNothingElse) {
  const SourcePlan plan = ChooseSources({}, {{Cycles()}});
  ASSERT_EQ(plan.events.size(), 1u);
  EXPECT_EQ(plan.events[0].event, (Event{.kernel = false}));
  EXPECT_THAT(plan.events[0].stands_in_for, ElementsAre(Cycles()));
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr("labelled TIMER")));
  EXPECT_THAT(testing::ErrorOf([] { ChooseSources({}, {{Misses()}}); }),
              HasSubstr("no performance"));
}

TEST(ChooseSources, PollsGuestsOnDom0sTimer) {
  const SourcePlan plan = ChooseSources({.is_dom0 = true}, {{Event{}}, true, true});
  ASSERT_EQ(plan.events.size(), 1u);
  EXPECT_TRUE(plan.events[0].by_perf && plan.events[0].by_poll);
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr("Xen's own time is not measured")));
}

TEST(ChooseSources, AddsATimerForGuestsAlone) {
  const Event faults{.kind = Event::Kind::kSoftware, .name = "page-faults"};
  const SourcePlan plan = ChooseSources({.is_dom0 = true}, {{faults}, false, true});
  ASSERT_EQ(plan.events.size(), 2u);
  EXPECT_EQ(plan.events[1].event, Event{});
  EXPECT_FALSE(plan.events[0].by_poll || plan.events[1].by_perf);
}

TEST(ChooseSources, UsesXenoprofIfItDeliversAndElseSaysWhyNot) {
  const Machine intel{.is_dom0 = true, .xen_cpu_type = "i386/skylake"};
  const SourcePlan plan =
      ChooseSources(intel, {{Cycles(), Misses()}, true, true, {}, std::nullopt});
  ASSERT_EQ(plan.events.size(), 2u);
  EXPECT_TRUE(plan.events[0].by_xenoprof && plan.events[1].by_xenoprof);
  EXPECT_THAT(ChooseSources(intel, {{Cycles()}, false, false, {}, "it is gone"}).notices,
              ElementsAre(HasSubstr("in place of cycles: it is gone")));
  EXPECT_THAT(testing::ErrorOf([&] {
                ChooseSources(intel, {{Misses()}, false, false, {}, "it is gone"});
              }),
              HasSubstr("LLC_MISSES: it is gone"));
  EXPECT_FALSE(ChooseSources(intel, {{Cycles()}, true, true, SourceChoice::kPoll, std::nullopt})
                   .uses_xenoprof);
}

TEST(ChooseSources, PollsBesideXenoprofOnAmd) {
  const SourcePlan plan = ChooseSources({.is_dom0 = true, .xen_cpu_type = "x86-64/family10"},
                                        {{Misses()}, true, true, {}, std::nullopt});
  ASSERT_EQ(plan.events.size(), 2u);
  EXPECT_TRUE(plan.hvm_addresses_are_stale && plan.events[1].by_poll && !plan.events[1].by_perf);
}

TEST(ChooseSources, OffXenTakesXenForANoticeAndGuestsForAnError) {
  EXPECT_THAT(ChooseSources({}, {{Event{}}, true}).notices, ElementsAre(HasSubstr("no effect")));
  EXPECT_THAT(testing::ErrorOf([] {
                ChooseSources({}, {{Event{}}, false, true});
              }),
              HasSubstr("not a Xen dom0"));
}

}  // namespace
}  // namespace op
