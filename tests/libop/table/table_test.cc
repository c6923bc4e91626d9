// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/table/table.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace op {
namespace {

std::string Alone(TableFormat format, const Cell& cell) {
  return TableWriter(format, "t", {"c"}).Format({{cell}});
}

TEST(Table, AlignsTextToTheLeftAndNumbersToTheRight) {
  TableWriter table(TableFormat::kText, "t", {"name", "n", "xen"});
  EXPECT_EQ(table.Format({{Cell::Text("wéb-one"), Cell::Number(1200), Cell::NotMeasured()},
                          {Cell::Text("db"), Cell::Number(7).ShownAs("~7"), Cell()}}),
            "name        n           xen\n"
            "wéb-one  1200  not measured\n"
            "db         ~7             -\n");
}

TEST(Table, StreamsCsvUnderOneHeadingAndJsonAsALineEach) {
  const std::vector<TableRow> rows = {{Cell::Number(-3), Cell::Decimal(0.126, 2).ShownAs("13%")}};
  TableWriter csv(TableFormat::kCsv, "t", {"a", "b"});
  EXPECT_EQ(csv.Format(rows), "a,b\n-3,0.13\n");
  EXPECT_EQ(csv.Format(rows), "-3,0.13\n");
  EXPECT_EQ(TableWriter(TableFormat::kJson, "t", {"a", "b"}).Format(rows),
            R"({"version":1,"report":"t","rows":[{"a":-3,"b":0.13}]})"
            "\n");
}

TEST(Table, NeverGivesAnAbsentValueAsZero) {
  for (const Cell& cell :
       {Cell::NotMeasured(), Cell::Decimal(INFINITY, 1), Cell::Decimal(NAN, 1)}) {
    EXPECT_EQ(Alone(TableFormat::kCsv, cell), "c\n\n");
    EXPECT_THAT(Alone(TableFormat::kJson, cell), ::testing::HasSubstr(R"({"c":null})"));
  }
}

TEST(Table, KeepsANameTextInASpreadsheet) {
  for (const std::string name : {"=1+1", "+1", "-1", "@SUM(A1)", " =1"}) {
    EXPECT_EQ(Alone(TableFormat::kCsv, Cell::Text(name)), "c\n'" + name + "\n");
  }
  EXPECT_EQ(Alone(TableFormat::kCsv, Cell::Text("=a,\"b\"")), "c\n\"'=a,\"\"b\"\"\"\n");
  EXPECT_EQ(Alone(TableFormat::kCsv, Cell::Text("a;=b")), "c\n\"a;=b\"\n");
  EXPECT_EQ(Alone(TableFormat::kCsv, Cell::Text("\t=a-b")), "c\n\\x09=a-b\n");
}

TEST(Table, PassesOnNoControlCharacterAndNoBrokenUtf8) {
  const Cell cell = Cell::Text("\x1b[2J\n\xc2\x9b\xff\"é");
  const std::string shown = R"(\x1b[2J\x0a\xc2\x9b\xff"é)";
  EXPECT_EQ(Alone(TableFormat::kText, cell), "c\n" + shown + "\n");
  EXPECT_EQ(nlohmann::json::parse(Alone(TableFormat::kJson, cell))["rows"][0]["c"], shown);
}

}  // namespace
}  // namespace op
