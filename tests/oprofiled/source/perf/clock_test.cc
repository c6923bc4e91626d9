// SPDX-License-Identifier: GPL-2.0-or-later
#include <algorithm>
#include <array>

#include <gmock/gmock.h>

#include "oprofiled/source/perf/running_time.h"
#include "oprofiled/source/perf/sampling_clock.h"

namespace op {
namespace {

constexpr std::uint64_t kMillisecond = 1'000'000;

// The samples of four equal stages of a cycle, in `length` nanoseconds. As in the kernel, a new
// period starts at once.
std::array<double, 4> StagesSeen(SamplingClock clock, std::uint64_t cycle, std::uint64_t length) {
  std::array<double, 4> samples{};
  const auto interval = static_cast<std::uint64_t>(clock.redraw_interval().count());
  for (std::uint64_t start = 0; start < length; start += interval, clock.Redraw()) {
    for (std::uint64_t time = start + clock.period(); time < start + interval;
         time += clock.period()) {
      samples.at(time % cycle * 4 / cycle) += clock.SamplesFor(clock.worth());
    }
  }
  return samples;
}

TEST(SamplingClock, KeepsStepWithNoCycleAndStillGivesTheTime) {
  for (const std::uint64_t period : {kMillisecond / 10, kMillisecond, 10 * kMillisecond}) {
    for (std::uint32_t seed = 1; seed <= 10; ++seed) {
      const SamplingClock clock({.nominal_period = period, .is_redrawn = true}, seed);
      // The last is the worst: a program that happens to have the first period for its cycle.
      for (const std::uint64_t cycle : {period, period / 2, 4 * period, clock.period()}) {
        const std::array<double, 4> stages = StagesSeen(clock, cycle, 50000 * period);
        const double total = stages[0] + stages[1] + stages[2] + stages[3];
        EXPECT_NEAR(total, 50000, 50);
        EXPECT_LT(std::ranges::max(stages) / total, 0.3) << period << ' ' << cycle << ' ' << seed;
      }
    }
  }
}

TEST(SamplingClock, WithAStrideInterruptsLessOftenForTheSameSamples) {
  SamplingClock clock({.nominal_period = kMillisecond, .stride = 8}, 1);
  EXPECT_GT(clock.period(), 8 * kMillisecond);
  std::uint64_t samples = 0;
  for (int interrupt = 0; interrupt < 1000; ++interrupt) samples += clock.SamplesFor(clock.worth());
  EXPECT_NEAR(static_cast<double>(samples), static_cast<double>(clock.period()) / 1000, 1);
}

class RunningTime : public ::testing::Test {
 protected:
  struct Tick {
    std::uint64_t milliseconds_later = 1;
    bool is_idle = false;
  };

  // The milliseconds that each kind of tick gets over 100 drains, for which Xen accounts `running`.
  std::vector<double> Share(const std::vector<Tick>& kinds, std::uint64_t running) {
    std::vector<double> totals(kinds.size());
    for (std::uint64_t drain = 1; drain <= 100; ++drain) {
      std::vector<RunningTimeShares::Interrupt> interrupts;
      interrupts.reserve(kinds.size());
      for (const Tick& kind : kinds) {
        interrupts.push_back(
            {0, now_ += kind.milliseconds_later * kMillisecond, kMillisecond, kind.is_idle});
      }
      for (const auto& interrupt : interrupts) shares_.Survey(interrupt);
      shares_.Allot(running * kMillisecond * drain / 100, drain == 100);
      for (std::size_t index = 0; index < kinds.size(); ++index) {
        totals[index] += static_cast<double>(shares_.Take(interrupts[index])) / kMillisecond;
      }
    }
    return totals;
  }
  static auto About(double milliseconds) { return ::testing::DoubleNear(milliseconds, 9); }

  RunningTimeShares shares_;
  std::uint64_t now_ = 0;
};

TEST_F(RunningTime, ThatWasStolenGoesToNobody) {
  EXPECT_THAT(Share({{}, {30}, {.is_idle = true}}, 120),
              ::testing::ElementsAre(About(60), About(60), 0));
}

TEST_F(RunningTime, WithNoInterruptGoesToTheOneThatCameLate) {
  EXPECT_THAT(Share({{}, {30}, {.is_idle = true}}, 1000),
              ::testing::ElementsAre(100, About(900), 0));
}

TEST_F(RunningTime, ThatIsLeftIsTheIdleTasksWork) {
  EXPECT_THAT(Share({{}, {.is_idle = true}}, 150), ::testing::ElementsAre(100, About(50)));
}

}  // namespace
}  // namespace op
