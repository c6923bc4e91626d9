// SPDX-License-Identifier: GPL-2.0-or-later
#include <gmock/gmock.h>

#include "libop/session/stack_table.h"
#include "libop/session/timeline.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Timeline, CoarsensWithAgeAndKeepsItsTotals) {
  const auto entry = [](std::int64_t time, std::uint32_t seconds, std::uint64_t samples) {
    return TimelineEntry{time, seconds, "domain3", Layer::kKernel, "TIMER.0.0", samples};
  };
  EXPECT_THAT(
      Coarsen({entry(61, 1, 1), entry(119, 1, 2), entry(9001, 1, 4), entry(9009, 1, 8),
               entry(9990, 1, 16), entry(9991, 1, 32)},
              10000),
      ElementsAre(entry(60, 60, 3), entry(9000, 10, 12), entry(9990, 1, 16), entry(9991, 1, 32)));
}

TEST(Timeline, IgnoresATornEnd) {
  const std::string text = std::string(kTimelineHeading) + "5 1 host idle TIMER.0.0 70\n";
  EXPECT_THAT(ParseTimeline(text + "6 1 host apps TIMER.0.0 12"),
              ElementsAre(TimelineEntry{5, 1, "host", Layer::kIdle, "TIMER.0.0", 70}));
}

TEST(StackTable, CanBeCutAnywhereAfterItsHeading) {
  StackTable table;
  std::string text = table.FormatAll();
  const std::size_t heading = text.size();
  for (std::uint64_t offset = 0; offset < 3; ++offset) {
    const std::vector<StackTable::Place> stack = {{"{kern}/a b\n", offset}, {"{root}/main", 0xff}};
    table.Add("series", stack, 10);
    text += table.FormatAdditions();
  }
  for (std::size_t size = heading; size < text.size(); ++size) {
    for (const StackTable cut = StackTable::Parse(text.substr(0, size));
         const auto& entry : cut.counts()) {
      EXPECT_EQ(entry.second, 10u);
    }
  }
  EXPECT_EQ(StackTable::Parse(text).counts(), table.counts());
  EXPECT_EQ(StackTable::Parse(text).images(), table.images());
}

TEST(StackTable, RefusesAFrameThatCallsItself) {
  EXPECT_THAT(testing::ErrorOf([] { StackTable::Parse("oprofile-ng stacks 1\ni a\nf 1 1 0\n"); }),
              HasSubstr("line 3"));
}

}  // namespace
}  // namespace op
