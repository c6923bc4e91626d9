// SPDX-License-Identifier: GPL-2.0-or-later
#include <gmock/gmock.h>

#include "libop/session/stack_table.h"
#include "libop/session/task_counts.h"
#include "libop/session/timeline.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

TEST(Timeline, CoarsensWithAgeAndKeepsItsTotals) {
  const auto entry = [](std::int64_t time, std::uint32_t seconds, std::uint64_t samples) {
    return TimelineEntry{time, seconds, DomainId::Guest(3), Layer::kKernel, "TIMER.0.0", samples};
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
              ElementsAre(TimelineEntry{5, 1, kHost, Layer::kIdle, "TIMER.0.0", 70}));
}

TEST(TaskCounts, KeepAnyCommandAddUpAndIgnoreATornEnd) {
  const TaskKey key{kHost, {7, " a b\n%41"}, DomainId::Guest(3), Layer::kKernel, "TIMER.0.0"};
  const TaskKey unknown{.domain = DomainId::Guest(3), .event = "TIMER.0.0"};
  const std::string lines = FormatTaskLines({{key, 2}, {unknown, 5}});
  EXPECT_THAT(ParseTasks(std::string(kTasksHeading) + lines + lines + lines.substr(0, 20)),
              ElementsAre(Pair(key, 4), Pair(unknown, 10)));
}

TEST(TaskCounts, StayBoundedInAForkStormAndKeepTheBusyAndTheTotal) {
  const TaskKey busy{kHost, {1, "make"}};
  TaskCounts counts = {{busy, 50}};
  for (std::int64_t pid = 2; pid < 2002; ++pid) {
    counts[{kHost, {pid, pid % 2 == 0 ? "cc1" : "random" + std::to_string(pid)}}] = 1;
  }
  counts = FoldTasks(counts, 100);
  EXPECT_LE(counts.size(), 100u);
  EXPECT_EQ(counts.at(busy), 50u);
  std::uint64_t total = 0;
  std::uint64_t compiler = 0;
  for (const auto& [key, samples] : counts) {
    total += samples;
    if (key.task.command == "cc1") compiler += samples;
  }
  EXPECT_EQ(total, 2050u);
  EXPECT_EQ(compiler, 1000u);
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
