// SPDX-License-Identifier: GPL-2.0-or-later
#include <cmath>
#include <cstdio>

#include <gmock/gmock.h>

#include "tests/oprofiled/ocount/simulated_host.h"

namespace op {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::HasSubstr;
using testing::SimulatedHost;
using Placement = SimulatedHost::Placement;

constexpr std::size_t kL3Hits = 2, kL3Misses = 3;
#ifdef __OPTIMIZE__
constexpr std::uint32_t kRuns = 100;
#else
constexpr std::uint32_t kRuns = 2;  // the sanitizers are a hundred times slower
#endif

Figure CountOf(const std::vector<DomainUsage>& domains, std::size_t guest, std::size_t event) {
  return domains.at(guest).counts.at(event).value_or(Figure());
}

struct Outcome {
  bool holds_truth = true;  // in the intervals of all that was asked for
  double worst = 0;         // the largest error, as a part of the truth
  double widest = 0;        // the largest stated one
};

Outcome Judge(const SimulatedHost& host, const std::vector<DomainUsage>& domains,
              const std::vector<std::size_t>& events) {
  Outcome outcome;
  for (std::size_t guest = 0; guest < 2; ++guest) {
    for (const std::size_t event : events) {
      const Figure figure = CountOf(domains, guest, event);
      const double truth = host.Truth(guest, event);
      const double error = std::abs(static_cast<double>(figure.value) - truth);
      const auto stated = static_cast<double>(figure.error.value_or(0));
      outcome = {outcome.holds_truth && error <= stated, std::max(outcome.worst, error / truth),
                 std::max(outcome.widest, stated / truth)};
    }
  }
  return outcome;
}

class EachRoute : public ::testing::TestWithParam<XenCounters> {};
INSTANTIATE_TEST_SUITE_P(Counters, EachRoute,
                         ::testing::Values(XenCounters::kXenoprof, XenCounters::kVpmu));

TEST_P(EachRoute, HoldsTheTruthAtEveryRateAndIsCloseFromAMillionASecond) {
  for (const double rate : {1e4, 1e5, 1e6, 1e7, 1e8, 1e9}) {
    std::uint32_t held = 0, close = 0;
    Outcome all;
    for (std::uint32_t seed = 1; seed <= kRuns; ++seed) {
      SimulatedHost host({GetParam(),
                          {rate, rate},
                          seed % 2 == 0 ? Placement::kApart : Placement::kInterleaved,
                          seed});
      const std::vector<DomainUsage> domains = host.Measure(10s);
      held += Judge(host, domains, {0, 1, kL3Hits, kL3Misses}).holds_truth;
      const Outcome l3 = Judge(host, domains, {kL3Hits, kL3Misses});
      close += l3.worst <= 0.05;
      all = {true, std::max(all.worst, l3.worst), std::max(all.widest, l3.widest)};
    }
    std::printf(
        "%s, %.0e a second, %u runs: %u held the truth, and %u were within 5%%; at worst %.1f%% "
        "off\n",
        GetParam() == XenCounters::kVpmu ? "vpmu" : "xenoprof", rate, kRuns, held, close,
        100 * all.worst);
    EXPECT_GE(held, 0.9 * kRuns) << rate;
    if (rate < 1e6) continue;
    EXPECT_GE(close, 0.95 * kRuns) << rate;
    EXPECT_LE(all.widest, 0.15) << rate;
  }
}

TEST_P(EachRoute, HoldsTheTruthOfAQuietGuestBesideABusyOne) {
  for (const double rate : {1e4, 1e6, 1e8}) {
    std::uint32_t held = 0;
    for (std::uint32_t seed = 1; seed <= kRuns / 2; ++seed) {
      SimulatedHost host({GetParam(),
                          {rate, 1e9},
                          seed % 2 == 0 ? Placement::kApart : Placement::kInterleaved,
                          seed});
      const std::vector<DomainUsage> domains = host.Measure(10s);
      held += Judge(host, domains, {kL3Misses}).holds_truth;
    }
    EXPECT_GE(held, 0.9 * (kRuns / 2.0)) << rate;
  }
}

TEST_P(EachRoute, FollowsARateThatChangesAThousandfoldEitherWay) {
  SimulatedHost host({GetParam(), {1e6, 1e6}});
  host.Measure(2s);
  const std::uint64_t usual_interrupts = host.interrupts;
  for (const double rate : {1e9, 1e6}) {
    host.options.l3_rates = {rate, rate};
    host.Measure(8s);
    const std::vector<DomainUsage> domains = host.Measure(10s);
    EXPECT_LE(Judge(host, domains, {kL3Hits, kL3Misses}).worst, 0.05) << rate;
    EXPECT_LE(host.interrupts, 5 * usual_interrupts * 3) << rate;
  }
}

TEST(OwnCpus, AreCountedExactlyWithNoInterruptAndNoBtf) {
  for (const bool can_sample : {true, false}) {
    SimulatedHost host({XenCounters::kVpmu, {1e4, 1e9}, Placement::kPinned, 1, can_sample, 0.001});
    const std::vector<DomainUsage> domains = host.Measure(2s);
    for (std::size_t guest = 0; guest < 2; ++guest) {
      const Figure misses = CountOf(domains, guest, kL3Misses);
      EXPECT_FALSE(misses.is_estimate);
      // The model's counters have fractions.
      EXPECT_NEAR(static_cast<double>(misses.value), host.Truth(guest, kL3Misses), 20);
    }
    EXPECT_EQ(host.interrupts, 0U);
    EXPECT_THAT(host.Warnings(),
                Contains(HasSubstr("Domain 2 (db) was counted exactly, as no other guest may run "
                                   "on CPU 20-39")));
  }
}

TEST(OwnCpus, AreSampledAfterAllIfDom0WorksThere) {
  SimulatedHost host({XenCounters::kVpmu, {1e7, 1e7}, Placement::kPinned, 1, true, 0.1});
  const std::vector<DomainUsage> domains = host.Measure(5s);
  EXPECT_TRUE(CountOf(domains, 0, kL3Misses).is_estimate);
  EXPECT_TRUE(Judge(host, domains, {kL3Misses}).holds_truth);
  EXPECT_THAT(host.Warnings(), Contains(HasSubstr("but dom0 ran there")));
}

TEST(OwnCpus, ThatAreGivenUpLeaveAnEstimateWithNoStatedError) {
  SimulatedHost host({XenCounters::kVpmu, {1e7, 1e7}, Placement::kPinned});
  host.options.placement = Placement::kInterleaved;
  const Figure during = CountOf(host.Measure(2s), 0, kL3Misses);
  EXPECT_TRUE(during.is_estimate);
  EXPECT_FALSE(during.error);
  EXPECT_TRUE(CountOf(host.Measure(2s), 0, kL3Misses).error);
}

TEST(OwnCpus, OfAGuestThatEndsKeepItsCountAsAnEstimate) {
  SimulatedHost host({XenCounters::kVpmu, {1e7, 1e7}, Placement::kPinned});
  host.EndGuestAfter(2500ms);
  const std::vector<DomainUsage> domains = host.Measure(5s);
  ASSERT_EQ(domains.at(0).name, "db");
  const Figure misses = CountOf(domains, 0, kL3Misses);
  EXPECT_NEAR(static_cast<double>(misses.value), host.Truth(1, kL3Misses), 20);
  EXPECT_TRUE(misses.is_estimate);
  EXPECT_THAT(host.Warnings(), ::testing::Not(Contains(HasSubstr("(db) was counted exactly"))));
}

TEST(OwnCpus, OfAGuestThatIsIdleAtFirstAreCountedExactlyOnceItWorks) {
  SimulatedHost host({XenCounters::kVpmu, {1e7, 1e7}, Placement::kPinned, 1, true, 0.0001, false});
  EXPECT_TRUE(CountOf(host.Measure(3s), 0, kL3Misses).is_estimate);
  EXPECT_THAT(host.Warnings(), Contains(HasSubstr("its counts include events of dom0")));
  host.options.guests_run = true;
  EXPECT_FALSE(CountOf(host.Measure(3s), 0, kL3Misses).is_estimate);
  EXPECT_THAT(host.Warnings(), Contains(HasSubstr("(web) was counted exactly")));
}

TEST(OwnCpus, AreAllThatCanBeCountedWithNoSamples) {
  SimulatedHost host({XenCounters::kVpmu, {1e7, 1e7}, Placement::kApart, 1, false});
  EXPECT_FALSE(host.Measure(1s).at(0).counts.at(0));
}

}  // namespace
}  // namespace op
