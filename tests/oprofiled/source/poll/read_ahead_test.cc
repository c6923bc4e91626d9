// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/poll/read_ahead.h"

#include <gmock/gmock.h>

#include "tests/support/fake_xen.h"

namespace op {
namespace {

using ::testing::ElementsAre;
using testing::FakeXen;

struct XenWithMemory final : FakeXen {
  void WithFrames(std::uint32_t /*domain*/, std::span<const std::uint64_t> frames,
                  const UseFrames& use) override {
    std::vector<const GuestPage*> mapped;
    for (const std::uint64_t frame : frames)
      mapped.push_back(memory.contains(frame) ? &memory[frame] : nullptr);
    use(mapped);
  }
  int ReadFrame(std::uint32_t /*domain*/, std::uint64_t frame, GuestPage& page) override {
    read_alone.push_back(frame);
    if (!memory.contains(frame)) return EFAULT;
    page = memory[frame];
    return 0;
  }

  std::map<std::uint64_t, GuestPage> memory = {{1, {10}}, {2, {20}}, {3, {30}}};
  std::vector<std::uint64_t> read_alone;
};

class ReadingAhead : public ::testing::Test {
 protected:
  std::optional<std::uint64_t> FirstWordOf(std::uint64_t frame) {
    GuestPage page;
    return ahead_.Read(frame, page) ? std::optional(page[0]) : std::nullopt;
  }

  XenWithMemory xen_;
  ReadAhead ahead_{xen_, 1};
  ReadAhead::Frames expected_ = {1, 2, 9};
};

TEST_F(ReadingAhead, NeedsACallOnlyForWhatWasNotExpectedAndExpectsThatNext) {
  ahead_.During(expected_, [&] {
    EXPECT_THAT((std::array{FirstWordOf(2), FirstWordOf(3), FirstWordOf(2)}),
                ElementsAre(20, 30, 20));
  });
  EXPECT_THAT(xen_.read_alone, ElementsAre(3));
  EXPECT_THAT(expected_, ElementsAre(2, 3));
}

TEST_F(ReadingAhead, GivesWhatAFrameHoldsNow) {
  ahead_.During(expected_, [&] {
    xen_.memory[1][0] = 11;
    xen_.memory[9][0] = 90;
    EXPECT_THAT((std::array{FirstWordOf(1), FirstWordOf(9), FirstWordOf(8)}),
                ElementsAre(11, 90, std::nullopt));
  });
}

TEST_F(ReadingAhead, UsesNoMappingThatHasEnded) {
  EXPECT_THROW(ahead_.During(expected_, [] { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_EQ(FirstWordOf(1), 10);
  EXPECT_THAT(xen_.read_alone, ElementsAre(1));
}

TEST_F(ReadingAhead, ExpectsOnlySoMany) {
  ahead_.During(expected_, [&] {
    for (std::uint64_t frame = 0; frame < 1000; ++frame) FirstWordOf(frame);
  });
  EXPECT_EQ(expected_.size(), ReadAhead::kMostFrames);
}

}  // namespace
}  // namespace op
