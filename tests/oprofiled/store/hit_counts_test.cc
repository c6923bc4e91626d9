// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/hit_counts.h"

#include <map>
#include <random>

#include <gtest/gtest.h>

namespace op {
namespace {

TEST(HitCounts, KeepsEveryWeightAndRepeatsAHitOnlyIfItWouldWrap) {
  using Sums = std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint64_t>;
  constexpr std::uint64_t kObservations = 20000;
  std::mt19937_64 random(1);
  for (const std::uint32_t heaviest : {1000U, 0xffffffffU}) {
    HitCounts counts;
    Sums expected;
    for (std::uint64_t taken = 0; taken < kObservations; ++taken) {
      const std::uint64_t key = random() % 2000 << (taken % 2 * 32);  // an arc has two halves
      const auto row = static_cast<std::uint32_t>(random() % 3);
      const auto weight = static_cast<std::uint32_t>(random() % heaviest + 1);
      counts.Add(key, weight, row);
      expected[{key, row}] += weight;
    }
    Sums held;
    for (const HitCounts::Hit& hit : counts.Hits()) held[{hit.key, hit.row}] += hit.weight;
    EXPECT_EQ(held, expected);
    EXPECT_EQ(counts.Hits().size() == expected.size(), heaviest == 1000);
  }
}

}  // namespace
}  // namespace op
