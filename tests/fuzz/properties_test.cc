// SPDX-License-Identifier: GPL-2.0-or-later
// The fuzz targets on seeded mutations of their seeds: the same inputs on every run.
#include <random>

#include <gtest/gtest.h>

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "tests/fuzz/targets.h"

namespace op::testing {
namespace {

std::string Mutated(std::string text, std::mt19937& random) {
  for (auto changes = 1 + random() % 3; changes != 0 && !text.empty(); --changes) {
    const std::size_t at = random() % text.size();
    const std::string piece = text.substr(random() % text.size(), random() % 16);
    switch (random() % 5) {
      case 0:
        text[at] = static_cast<char>(random());
        break;
      case 1:
        text[at] = static_cast<char>(text[at] ^ 1 << random() % 8);
        break;
      case 2:
        text.erase(at, piece.size());
        break;
      case 3:
        text.insert(at, piece);
        break;
      default:
        text.replace(at, piece.size(), piece);
    }
  }
  return text;
}

class Properties : public ::testing::TestWithParam<FuzzTarget> {};

TEST_P(Properties, HoldForMutatedInputs) {
  const FuzzTarget& target = GetParam();
  const int rounds = std::string_view(target.name) == "guest_memory" ? 20 : 300;
  std::mt19937 random(1);
  int refused = 0;
  for (const std::string& seed : target.seeds()) {
    ASSERT_NO_THROW(target.run(seed)) << Printable(seed);
    for (int round = 0; round < rounds; ++round) {
      const std::string input = Mutated(seed, random);
      try {
        target.run(input);
      } catch (const Error&) {
        ++refused;
      } catch (const std::exception& finding) {
        FAIL() << finding.what() << ": " << Printable(input);
      }
    }
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(Each, Properties, ::testing::ValuesIn(AllFuzzTargets()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace op::testing
