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

TEST(SourceChoice, UsesTheCountersWhereThereAreAny) {
  const SourcePlan plan = ChooseSources({.has_pmu = true}, {{Cycles(), Misses()}});
  ASSERT_EQ(plan.events.size(), 2u);
  EXPECT_EQ(plan.events[0].event, Cycles());
  EXPECT_TRUE(plan.events[1].by_perf);
  EXPECT_THAT(plan.notices, IsEmpty());
}

TEST(SourceChoice, LetsTheTimerStandInForCyclesAndNothingElse) {
  const SourcePlan plan = ChooseSources({}, {{Cycles()}});
  ASSERT_EQ(plan.events.size(), 1u);
  EXPECT_EQ(plan.events[0].event, (Event{.kernel = false}));
  EXPECT_THAT(plan.events[0].stands_in_for, ElementsAre(Cycles()));
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr("labelled TIMER")));
  EXPECT_THAT(testing::ErrorOf([] { ChooseSources({}, {{Misses()}}); }),
              HasSubstr("no performance"));
}

TEST(SourceChoice, PollsGuestsOnDom0sTimer) {
  const SourcePlan plan = ChooseSources({.is_dom0 = true}, {{Event{}}, true, true});
  ASSERT_EQ(plan.events.size(), 1u);
  EXPECT_TRUE(plan.events[0].by_perf && plan.events[0].by_poll);
  EXPECT_THAT(plan.notices, ElementsAre(HasSubstr("Xen's own time is not measured")));
}

TEST(SourceChoice, AddsATimerForGuestsAlone) {
  const Event faults{.kind = Event::Kind::kSoftware, .name = "page-faults"};
  const SourcePlan plan = ChooseSources({.is_dom0 = true}, {{faults}, false, true});
  ASSERT_EQ(plan.events.size(), 2u);
  EXPECT_EQ(plan.events[1].event, Event{});
  EXPECT_FALSE(plan.events[0].by_poll || plan.events[1].by_perf);
}

TEST(SourceChoice, OffXenTakesXenForANoticeAndGuestsForAnError) {
  EXPECT_THAT(ChooseSources({}, {{Event{}}, true}).notices, ElementsAre(HasSubstr("no effect")));
  EXPECT_THAT(testing::ErrorOf([] {
                ChooseSources({}, {{Event{}}, false, true});
              }),
              HasSubstr("not a Xen dom0"));
}

}  // namespace
}  // namespace op
