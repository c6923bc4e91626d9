// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/ring.h"

#include <bit>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "oprofiled/source/perf/health.h"
#include "oprofiled/source/perf/records.h"
#include "oprofiled/source/perf/ring_merge.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::ElementsAre;
using testing::ErrorOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Words = std::vector<std::uint64_t>;

// Plays the kernel's part.
class FakeRing {
 public:
  explicit FakeRing(std::uint64_t start = 0) : memory_((kPage + kData) / sizeof(std::uint64_t)) {
    control().data_head = control().data_tail = start;
    ring_.emplace(std::as_writable_bytes(std::span(memory_)), kPage);
  }

  void Write(std::uint32_t type, const Words& body, std::uint16_t misc = PERF_RECORD_MISC_USER) {
    WriteHeader({type, misc, static_cast<std::uint16_t>((body.size() + 1) * sizeof body[0])});
    for (const std::uint64_t word : body) Put(word);
  }
  void WriteHeader(perf_event_header header) { Put(std::bit_cast<std::uint64_t>(header)); }
  void WriteSample(std::uint64_t time) { Write(PERF_RECORD_SAMPLE, {1, 0x1000, 7, time}); }

  PerfRing& ring() { return *ring_; }
  perf_event_mmap_page& control() {
    return *reinterpret_cast<perf_event_mmap_page*>(memory_.data());
  }
  PerfRing::Record Next() {
    ring_->Refresh();
    return ring_->Peek().value();
  }

 private:
  static constexpr std::size_t kPage = 4096, kData = 256;

  void Put(std::uint64_t word) {
    memory_[(kPage + control().data_head % kData) / sizeof word] = word;
    control().data_head += sizeof word;
  }

  Words memory_;
  std::optional<PerfRing> ring_;
};

struct Visits : RingVisitor {
  void OnRecord(std::size_t ring, const PerfRing::Record& record) override {
    seen.push_back(fmt::format("{}@{}", ring, PerfDecoder::TimeOf(record)));
  }
  void OnDamage(std::size_t ring) override { seen.push_back(fmt::format("{} damaged", ring)); }

  std::vector<std::string> seen;
};

std::vector<std::string> Merge(FakeRing& first, FakeRing& second) {
  Visits visits;
  MergeRings(std::vector{&first.ring(), &second.ring()}, visits);
  return visits.seen;
}

TEST(PerfRing, JoinsASampleThatWrapsAroundTheEnd) {
  FakeRing fake(256 - 16);
  fake.Write(PERF_RECORD_SAMPLE, {9, 0x401000, std::uint64_t{43} << 32 | 42, 5});

  const PerfRing::Record record = fake.Next();
  const Sample sample = PerfDecoder(0).DecodeSample(record);

  EXPECT_EQ(PerfDecoder::IdOf(record), 9U);
  EXPECT_EQ(std::tuple(sample.address, sample.pid, sample.tid), std::tuple(0x401000, 42, 43));
}

TEST(PerfRing, RefusesImpossibleSizes) {
  for (const int size : {0, 4, 12, 16, 512}) {
    FakeRing fake;
    fake.WriteHeader({PERF_RECORD_SAMPLE, 0, static_cast<std::uint16_t>(size)});
    EXPECT_THAT(ErrorOf([&] { fake.Next(); }), HasSubstr("impossible size")) << size;
  }
}

TEST(MergeRings, VisitsInOrderOfTimeAndGivesTheRoomBack) {
  FakeRing first, second;
  first.WriteSample(10);
  first.WriteSample(40);
  second.Write(PERF_RECORD_FORK, {0, 0, 20, 20});
  second.WriteSample(30);

  EXPECT_THAT(Merge(first, second), ElementsAre("0@10", "1@20", "1@30", "0@40"));
  EXPECT_EQ(first.control().data_tail, first.control().data_head);
  EXPECT_THAT(Merge(first, second), IsEmpty());
}

TEST(MergeRings, DamageCostsOnlyTheRestOfThatRing) {
  FakeRing first, second;
  first.WriteSample(10);
  first.Write(PERF_RECORD_SAMPLE, {1});  // too short for a sample
  first.WriteSample(30);
  second.WriteSample(20);

  EXPECT_THAT(Merge(first, second), ElementsAre("0@10", "0 damaged", "1@20"));
  first.WriteSample(50);
  EXPECT_THAT(Merge(first, second), ElementsAre("0@50"));
}

TEST(PerfDecoder, CallersLeaveOutTheSampledInstructionAndStopAtTheDepth) {
  FakeRing fake;
  fake.Write(PERF_RECORD_SAMPLE,
             {1, 0xf100, 7, 5, /* the chain's length */ 7, PERF_CONTEXT_KERNEL, 0xf100, 0xf200,
              PERF_CONTEXT_USER, 0x100, 0x200, 0x300},
             PERF_RECORD_MISC_KERNEL);
  PerfDecoder decoder(3);

  const Sample sample = decoder.DecodeSample(fake.Next());

  EXPECT_EQ(sample.mode, Mode::kKernel);
  EXPECT_THAT(std::vector(sample.callers.begin(), sample.callers.end()),
              ElementsAre(CallFrame{0xf200, Mode::kKernel}, CallFrame{0x100}, CallFrame{0x200}));
}

TEST(PerfDecoder, RefusesAChainThatIsLongerThanItsRecord) {
  FakeRing fake;
  fake.Write(PERF_RECORD_SAMPLE, {1, 0x100, 7, 5, ~std::uint64_t{0}, 0x100});

  EXPECT_THAT(ErrorOf([&] { PerfDecoder(8).DecodeSample(fake.Next()); }), HasSubstr("ends early"));
}

MATCHER_P(IsIncident, name, "") { return arg.cause.NameFor(arg.event) == name; }

TEST(EventHealth, NamesTroubleOnlyForTheStretchInWhichItArose) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  const auto hardware = [](const char* name) {
    return Event{.kind = Event::Kind::kHardware, .name = name};
  };
  EventHealth health({{0, hardware("A")}, {2, hardware("B")}});

  const EventHealth::Totals first = {{0, {5, kSecond, kSecond / 2}}, {2, {5, kSecond, kSecond}}};
  EXPECT_THAT(health.Check(first), ElementsAre(IsIncident("multiplexed A")));
  EXPECT_THAT(health.NoteThrottle(2, 0, 0), IsIncident("throttled B"));
  EXPECT_THAT(health.Warnings(),
              ElementsAre(HasSubstr("A was multiplexed: it had a counter for 50.0%"),
                          HasSubstr("B was throttled")));

  health.Begin(first);
  EXPECT_THAT(
      health.Check({{0, {9, 3 * kSecond, 5 * kSecond / 2}}, {2, {5, 3 * kSecond, 3 * kSecond}}}),
      IsEmpty());
  EXPECT_THAT(health.Warnings(), ElementsAre(HasSubstr("B never counted")));
}

TEST(EventHealth, TellsApartEventsOfOneName) {
  EventHealth health({{0, {.name = "A", .unit_mask = 1, .count = 9}},
                      {1, {.name = "A", .unit_mask = 2, .count = 9}}});

  EXPECT_THAT(health.NoteThrottle(1, 0, 0), IsIncident("throttled A:9:2:1:1"));
}

}  // namespace
}  // namespace op
