// SPDX-License-Identifier: GPL-2.0-or-later
#include <gmock/gmock.h>

#include "oprofiled/source/trace/guest_times.h"
#include "oprofiled/source/trace/xen_timeline.h"

namespace op {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using State = XenTimeline::State;
using enum XenTimeline::State;

XenRecord Change(std::uint64_t time, std::uint32_t domain, State before, State after,
                 std::uint32_t cpu = 0) {
  return {
      0x21001U | static_cast<std::uint32_t>(before) << 8 | static_cast<std::uint32_t>(after) << 4,
      cpu,
      time,
      {domain << 16}};
}

auto In(State state, std::optional<std::uint32_t> behind, std::uint64_t cycles) {
  return Pair(XenTimeline::StateKey{{1, 0}, state, behind}, cycles);
}

TEST(XenRecords, AreTakenRoundTheEndOfTheirBufferWithTheLastTime) {
  // Room for 8 words, of which the reader has passed 5 for the second time.
  std::array<std::uint32_t, 10> buffer = {52, 8, 0x8200c | 1 << 28,  0x6e0, 0,
                                          0,  0, 0x81001 | 1U << 31, 500,   0};
  XenRecord last{.cpu = 3};
  std::vector<XenRecord> records;
  TakeXenRecords(std::as_writable_bytes(std::span(buffer)), last, records);
  ASSERT_EQ(records.size(), 2u);
  EXPECT_EQ(std::tie(records[1].event, records[1].cpu, records[1].time, records[1].data[0]),
            std::tuple(0x8200cu, 3u, 500u, 0x6e0u));
  EXPECT_EQ(buffer[0], buffer[1]);
}

TEST(XenRecords, GoOnAfterOneThatIsMalformed) {
  // The second claims three words, but Xen has written only one more.
  std::array<std::uint32_t, 10> buffer = {0, 12, 0x81001, 0x8200c | 3 << 28, 0, 0x81002};
  XenRecord last;
  std::vector<XenRecord> records;
  TakeXenRecords(std::as_writable_bytes(std::span(buffer)), last, records);
  buffer[1] = 16;
  TakeXenRecords(std::as_writable_bytes(std::span(buffer)), last, records);
  const auto is = [](std::uint32_t event) { return ::testing::Field(&XenRecord::event, event); };
  EXPECT_THAT(records, ElementsAre(is(0x81001), is(XenRecord::kDamage), is(0x81002)));
  EXPECT_TRUE(XenTimeline().Add(records).met_damage);
}

TEST(XenTimeline, SharesAWaitAmongAllWhoHadTheCpuAndCountsWhatGoesOn) {
  XenTimeline timeline;
  timeline.Follow({1, 0}, kBlocked, 0);
  const std::array records = {
      Change(100, 2, kRunnable, kRunning), Change(110, 1, kBlocked, kRunnable, 1),
      Change(130, 0, kRunnable, kRunning), Change(160, 1, kRunnable, kRunning),
      Change(200, 3, kRunnable, kRunning, 1)};
  EXPECT_THAT(timeline.Add(records).states,
              ElementsAre(In(kRunning, {}, 40), In(kRunnable, 0, 30), In(kRunnable, 2, 20),
                          In(kBlocked, {}, 10)));
  // The first has been overtaken by a younger one.
  const std::array later = {Change(150, 1, kBlocked, kRunnable, 1),
                            Change(250, 0, kRunnable, kRunning, 1)};
  EXPECT_THAT(timeline.Add(later).states, ElementsAre(In(kRunning, {}, 50)));
}

TEST(XenTimeline, GivesAnExitItsPortItsAddressAndOnlyItsTimeOnACpu) {
  XenTimeline timeline;
  timeline.Follow({1, 0}, kRunning, 0);
  const std::array records = {XenRecord{0x81102, 0, 100, {0x7b, 0x81000010, 0xffffffff}},
                              Change(110, 1, kRunning, kOffline),
                              Change(110, 0, kRunnable, kRunning),
                              XenRecord{0x20100d, 0, 110, {29}},
                              Change(500, 1, kRunnable, kRunning),
                              XenRecord{0x82016, 0, 500, {0x80, 0xff}},
                              XenRecord{0x81001, 0, 505},
                              XenRecord{0x1f001, 0, 600, {7}}};
  const XenTimeline::Totals totals = timeline.Add(records);
  ASSERT_EQ(totals.exits.size(), 1u);
  const auto& [exit, tally] = *totals.exits.begin();
  EXPECT_EQ(exit, (XenTimeline::ExitKey{{1, 0}, 0x7b, kOpPortRead, 0x80, 0xffffffff81000010}));
  EXPECT_EQ(std::pair(tally.count, tally.time), std::pair(1ull, 15ull));
  EXPECT_EQ(totals.lost_records, 7u);
}

TEST(GuestTimes, CarryWhatMakesNoWholeSampleForEachCause) {
  GuestTimes times({.states = {{0, 1000}}});
  std::map<std::string, std::uint32_t> weights;
  times.BeginRound({},
                   [&](const Sample& sample) { weights[sample.reason->cause] += sample.weight; });
  for (int round = 0; round < 10; ++round) {
    times.AddState(DomainId::Guest(1), {Reason::kRunnable, "db"}, 300);
    times.AddState(DomainId::Guest(1), {Reason::kRunnable, "web"}, 700);
  }
  EXPECT_THAT(weights, ElementsAre(Pair("db", 3), Pair("web", 7)));
}

TEST(ExitName, IsLinuxsOrElseTheNumber) {
#ifdef __x86_64__
  EXPECT_EQ(ExitName(true, 30), "IO_INSTRUCTION");
  EXPECT_EQ(ExitName(false, 0x7b), "io");
#endif
  EXPECT_EQ(ExitName(false, 0x7777), "0x7777");
}

TEST(XenTimeline, InterruptsAllOverAGuestLeaveRoomForItsPorts) {
  XenTimeline timeline;
  timeline.Follow({1, 0}, kRunning, 0);
  std::vector<XenRecord> records;
  for (std::uint32_t time = 1; time <= 2000; ++time) {
    const bool reads_port = time > 1000;
    records.push_back({0x81002, 0, time, {reads_port ? 0x7bU : 0x60U, time}});
    if (reads_port) records.push_back({0x82016, 0, time, {0x3e8}});
    records.push_back({0x81001, 0, time});
  }
  const auto names_port = [](const auto& entry) { return entry.first.detail == 0x3e8; };
  EXPECT_EQ(std::ranges::count_if(timeline.Add(records).exits, names_port),
            int{kOpMaxKindsOfExit} - kOpMaxKindsWithNoDetail);
}

TEST(XenTimeline, AGuestThatSweepsAddressesKeepsItsCountInBoundedRows) {
  XenTimeline timeline;
  timeline.Follow({1, 0}, kRunning, 0);
  std::vector<XenRecord> records;
  for (std::uint32_t address = 1; address <= 1000; ++address) {
    records.push_back({0x81002, 0, address, {0x7b, address}});
    records.push_back({0x81001, 0, address});
  }
  const XenTimeline::Totals totals = timeline.Add(records);
  EXPECT_EQ(totals.exits.size(), kOpMaxKindsWithNoDetail + 1u);
  EXPECT_EQ(totals.exits.at({{1, 0}, 0x7b}).count, 1000u - kOpMaxKindsWithNoDetail);
}

}  // namespace
}  // namespace op
