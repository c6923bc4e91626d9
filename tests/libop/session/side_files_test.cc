// SPDX-License-Identifier: GPL-2.0-or-later
#include <gmock/gmock.h>

#include "libop/session/ledger.h"
#include "libop/session/manifest.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using testing::ErrorOf;
using ::testing::HasSubstr;

TEST(Manifest, KeepsNamesThatAreNotText) {
  const testing::ScratchDir dir;
  const Manifest manifest{.cpu_type = "timer",
                          .timer_hz = 1000,
                          .events = {{.stored = {"TIMER"}, .stands_in_for = {{"cycles", 9, 1}}}},
                          .images = {{"/a\xff%41", "/a\n\xff", "ab12", 5, "a\xff"}},
                          .domains = {{.id = 3, .name = "w\xe9"}}};
  dir.Write("meta/manifest.json", FormatManifest(manifest));
  EXPECT_EQ(ReadManifest({dir.path()}), manifest);
}

TEST(Manifest, MayBeAbsentButNotDamaged) {
  const testing::ScratchDir dir;
  const auto error_for = [&](std::string_view contents) {
    dir.Write("meta/manifest.json", contents);
    return ErrorOf([&] { ReadManifest({dir.path()}); });
  };
  EXPECT_EQ(ReadManifest({dir.path()}), std::nullopt);
  EXPECT_THAT(error_for(R"({"version": 1, "ima)"), HasSubstr("is damaged"));
  EXPECT_THAT(error_for(R"({"version": 2})"), HasSubstr("upgrade"));
  EXPECT_THAT(error_for(std::string(100000, '[')), HasSubstr("nested too deeply"));
  EXPECT_THAT(error_for(R"({"version": 1, "images": [{"snapshot": "../../etc/shadow"}]})"),
              HasSubstr("is damaged"));
}

TEST(Manifest, RefusesANumberThatNoIntegerHoldsAndQuotesNothing) {
  for (const char* const text :
       {R"({"version": 1e99})", R"({"version": 1, "timer_hz": 99999999999999999999})"}) {
    EXPECT_THAT(testing::ErrorOf([&] { ParseManifest(text, "m"); }),
                ::testing::HasSubstr("out of range"));
  }
  EXPECT_THAT(testing::ErrorOf([] { ParseManifest("\"secret", "m"); }),
              ::testing::Not(::testing::HasSubstr("secret")));
}

TEST(Ledger, SurvivesARoundTrip) {
  const testing::ScratchDir dir;
  const Ledger ledger{
      {{"poll", DomainId::Guest(3), {5, 50}, {4, 40}, {}, {{"queue-full", {1, 10}}}}}};
  dir.Write("meta/ledger.json", FormatLedger(ledger));
  EXPECT_EQ(ReadLedger({dir.path()}), ledger);
}

}  // namespace
}  // namespace op
