// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/poll/pacer.h"

#include <gtest/gtest.h>

namespace op {
namespace {

using namespace std::chrono_literals;

class PacerTest : public ::testing::Test {
 protected:
  double PauseInMs(const RoundCost& cost, double random = 0.5) {
    return std::chrono::duration<double, std::milli>(pacer_.PauseAfter(cost, random)).count();
  }

  double PausesInMs(int rounds, const RoundCost& each) {
    double sum = 0;
    for (int round = 0; round < rounds; ++round) sum += PauseInMs(each);
    return sum;
  }

 private:
  Pacer pacer_{{.domain_hz = 100, .domain_budget = 25}};
};

TEST_F(PacerTest, KeepsToItsRateWithinTheBudget) {
  EXPECT_NEAR(PauseInMs({1ms, 1ms}), 9, 0.01);
  EXPECT_NEAR(PauseInMs({}, 0), 5, 0.01);
  EXPECT_NEAR(PauseInMs({}, 1), 15, 0.01);
}

TEST_F(PacerTest, KeepsToItsBudgetHoweverLongItWasQuietBefore) {
  PausesInMs(100000, {});
  EXPECT_NEAR(PausesInMs(1000, {100ms, 100ms}) / 1000, 300, 3);
}

TEST_F(PacerTest, PaysForADearRoundInFullButNotInOnePause) {
  const double first = PauseInMs({800ms, 800ms});
  EXPECT_NEAR(first, 300, 0.01);
  EXPECT_GE(first + PausesInMs(40, {}), 2400);
  EXPECT_NEAR(PauseInMs({}), 10, 0.01);
}

TEST_F(PacerTest, DoesNotPayForTheTimeThatItWaitedForACpu) {
  EXPECT_EQ(PausesInMs(1000, {100ms, 2ms}), 0);
  EXPECT_NEAR(PausesInMs(1000, {100ms, 40ms}) / 1000, 60, 1);
}

}  // namespace
}  // namespace op
