// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/ocount/report.h"

#include <gmock/gmock.h>

namespace op {
namespace {

using std::chrono::seconds;

// On CPU 1, the event had a counter for a quarter of the time.
const std::vector<PerfCounters::Count> kCounts = {
    {0, 0, {.count = 1000000, .enabled = 100, .running = 100}},
    {1, 0, {.count = 500, .enabled = 100, .running = 25}}};

TEST(CountReport, EachCpuIsScaledByItsOwnShareAndTheTotalIsMarked) {
  const CountReport report{.events = {{.name = "l2_rqsts", .mask = "miss"}},
                           .subject = "the whole system"};

  EXPECT_EQ(report.Total(kCounts, seconds(61)),
            "\nEvents were actively counted for  1 minute and 1 seconds.\n"
            "Event counts (scaled) for the whole system:\n"
            "\tEvent                Count                    % time counted\n"
            "\tl2_rqsts:miss        1,002,000                62.50\n");
}

TEST(CountReport, BriefRowsStartWithTheirCpu) {
  const CountReport report{.events = {{.name = "LLC_MISSES", .mask = "65", .kernel = false}},
                           .rows = CountReport::Rows::kByCpu,
                           .brief = true};

  EXPECT_EQ(report.Total(kCounts, seconds(1)),
            "\n0,LLC_MISSES:0x41:0:1,1000000,100.00\n1,LLC_MISSES:0x41:0:1,2000,25.00\n");
}

TEST(CountReport, AnEventThatNeverRanGetsNoEstimate) {
  const CountReport report{.events = {{"a"}, {"b"}}, .brief = true};

  EXPECT_EQ(report.Table({{0, 0, {.enabled = 100}}, {0, 1, {}}}),
            "a,0,0.00\nb,0,Event not counted\n");
}

}  // namespace
}  // namespace op
