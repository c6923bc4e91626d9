// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include <boost/filesystem/operations.hpp>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "opreport/render/output.h"
#include "opreport/render/output_tree.h"
#include "opreport/render/xml_writer.h"
#include "tests/support/scratch.h"

namespace op::report {
namespace {

using op::testing::ErrorOf;
using op::testing::ScratchDir;
using ::testing::HasSubstr;

TEST(FormatPercent, IsSevenWideInEachOfItsForms) {
  EXPECT_EQ(FormatPercent(0), "      0");
  EXPECT_EQ(FormatPercent(0.001), "1.0e-03");
  EXPECT_EQ(FormatPercent(0.00123), " 0.0012");
  EXPECT_EQ(FormatPercent(99.99999), "100.000");
  EXPECT_EQ(FormatPercent(5, true), "+5.0000");
  EXPECT_EQ(FormatPercent(-100, true), "-100.0000");
}

TEST(EscapeXml, LeavesOnlyCharactersThatXmlAllows) {
  EXPECT_EQ(EscapeXml("a<b>&\"\xc3\xa9\xf0\x9f\x98\x80"),
            "a&lt;b&gt;&amp;&quot;\xc3\xa9\xf0\x9f\x98\x80");
  EXPECT_EQ(EscapeXml("\x01\n\xff\xc3"), "\\x01\\x0a\\xff\\xc3");
  EXPECT_EQ(EscapeXml("\xc0\x80"), "\\xc0\\x80");           // too long for its value
  EXPECT_EQ(EscapeXml("\xed\xa0\x80"), "\\xed\\xa0\\x80");  // a surrogate
  EXPECT_EQ(EscapeXml("\xef\xbf\xbf"), "\\xef\\xbf\\xbf");  // U+FFFF
}

TEST(OutputTree, KeepsAPathThatClimbsInside) {
  const ScratchDir dir;
  OutputTree((dir.path() / "out").string()).Write("../../escaped", "text");

  EXPECT_EQ(ReadFile(dir.path() / "out/escaped"), "text");
}

TEST(OutputTree, NeverWritesThroughALink) {
  const ScratchDir dir;
  const fs::path precious = dir.Write("src/a.c", "precious");
  const OutputTree tree((dir.path() / "out").string());
  fs::create_symlink(precious, dir.path() / "out/a.c");
  fs::create_directory_symlink(dir.path() / "src", dir.path() / "out/src");

  tree.Write("/a.c", "annotated");
  EXPECT_THAT(ErrorOf([&] { tree.Write("/src/a.c", "annotated"); }), HasSubstr("through a link"));
  EXPECT_THAT(ErrorOf([&] { tree.Write("/src/new/b.c", "annotated"); }),
              HasSubstr("through a link"));

  EXPECT_EQ(ReadFile(precious), "precious");
  EXPECT_FALSE(fs::exists(dir.path() / "src/new"));
}

}  // namespace
}  // namespace op::report
