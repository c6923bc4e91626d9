// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/text.h"

#include <gmock/gmock.h>

namespace op {
namespace {

using ::testing::ElementsAre;

TEST(Text, ListsDropEmptyItemsAndSpaces) {
  EXPECT_THAT(SplitList("library, kernel,"), ElementsAre("library", "kernel"));
}

TEST(Text, LinesLoseTheByteOrderMarkAndCarriageReturns) {
  EXPECT_THAT(SplitLines("\xef\xbb\xbfone\r\n\r\ntwo"), ElementsAre("one", "", "two"));
}

TEST(Text, WordsAreSplitByAnyWhiteSpace) {
  EXPECT_THAT(SplitWords(" ffff t\tname\t[module] "), ElementsAre("ffff", "t", "name", "[module]"));
}

TEST(Text, NumbersMustBeWholeAndInRange) {
  EXPECT_EQ(ParseNumber("0x1F", 0), 31u);
  EXPECT_EQ(ParseNumber("010", 0), 8u);
  EXPECT_EQ(ParseNumber("0", 0), 0u);
  EXPECT_EQ(ParseNumber("12x"), std::nullopt);
  EXPECT_EQ(ParseNumber("-1"), std::nullopt);
  EXPECT_EQ(ParseNumber("0x", 16), std::nullopt);
  EXPECT_EQ(ParseNumber<std::uint32_t>("4294967296"), std::nullopt);
}

TEST(Text, ControlCharactersBecomeVisible) { EXPECT_EQ(Printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a"); }

}  // namespace
}  // namespace op
