// SPDX-License-Identifier: GPL-2.0-or-later
// From a guest's page cache, through the real reader process, to names and callers.
#include <gmock/gmock.h>

#include "oprofiled/guest/reader/kernel_tables.h"
#include "oprofiled/source/guest_inspection.h"
#include "tests/oprofiled/guest/fake_linux.h"
#include "tests/support/fake_program.h"

namespace op {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::FakeLinux;
using testing::FakeProgram;
using ::testing::IsEmpty;

constexpr std::uint64_t kProgramBase = FakeLinux::kProgramCode - FakeProgram::kStart;

// A guest whose first process is in FakeProgram's innermost function.
class ProgramInGuest {
 public:
  ProgramInGuest(InspectionTerms& terms, const std::string& name,
                 std::initializer_list<FakeProgram::Page> cached)
      : terms_(terms), pages_(FakeProgram::Pages(name)), inspection_(guest.reader(), terms) {
    for (const FakeProgram::Page page : cached) Cache(page);
    vcpu_.frame.pc = kProgramBase + FakeProgram::kInner + 1;
    vcpu_.frame.bp = 1;
    guest.Put(vcpu_.frame.sp + 8, kProgramBase + FakeProgram::kReturnToOuter);
    guest.Put(vcpu_.frame.sp + 40, kProgramBase + FakeProgram::kReturnToStart);
  }

  void Cache(FakeProgram::Page page) { guest.Cache(page, pages_.at(page)); }
  void ReadKernel() { inspection_.inspector().Use(guest.ReadKernel()); }
  std::uint64_t sp() const { return vcpu_.frame.sp; }

  // As a source does: with a copy of the top of its stack.
  void Take() {
    Capture capture{.vcpu = vcpu_, .may_be_late = may_be_late};
    const std::uint64_t page = sp() - sp() % kGuestPageSize;
    capture.copies.push_back(
        {page, VirtualMemory(guest.reader(), vcpu_.context.cr3, false).Get<GuestPage>(page)});
    inspection_.Add({.address = vcpu_.frame.pc}, std::move(capture), now_ += 1h, findings_);
  }
  // Of the one sample that has been taken since.
  OwnedSample Finish() {
    using Clock = GuestInspection::Clock;
    while (inspection_.Release(GuestInspection::Patience::kUsual, Clock::now(), findings_))
      terms_.readings.AwaitAll(Clock::now() + 1min);
    incidents.clear();
    OwnedSample sample;
    for (const GuestFinding& finding : std::exchange(findings_, {})) {
      if (const auto* const incident = std::get_if<Incident>(&finding))
        incidents.emplace_back(incident->cause.name());
      if (const auto* const found = std::get_if<OwnedSample>(&finding)) sample = *found;
    }
    return sample;
  }
  // How many samples have been passed on since the last Finish().
  std::ptrdiff_t ReleaseUntil(GuestInspection::Clock::time_point deadline) {
    inspection_.Release(GuestInspection::Patience::kNone, now_, findings_, deadline);
    return std::ranges::count_if(findings_, [](const GuestFinding& finding) {
      return std::holds_alternative<OwnedSample>(finding);
    });
  }
  OwnedSample Observe() {
    ReadKernel();
    Take();
    return Finish();
  }

  FakeLinux guest{{}};
  bool may_be_late = false;
  std::vector<std::string> incidents;

 private:
  InspectionTerms& terms_;
  std::array<std::string, 3> pages_;
  GuestInspection inspection_;
  VcpuState vcpu_ = guest.InProgram(0);
  GuestInspection::Clock::time_point now_ = GuestInspection::Clock::now();
  std::vector<GuestFinding> findings_;
};

std::vector<std::uint64_t> CallersOf(const OwnedSample& sample) {
  std::vector<std::uint64_t> offsets;
  offsets.reserve(sample.callers.size());
  for (const auto& caller : sample.callers) offsets.push_back(caller.address - kProgramBase);
  return offsets;
}

KnownFilePtr ProgramOf(const OwnedSample& sample) {
  return sample.task ? sample.task->executable->slot->known() : nullptr;
}

bool HasName(const KnownFilePtr& file, const std::string& name) {
  return file->snapshot && file->snapshot->Contents().find(name + '\0') != std::string::npos;
}

class GuestProgram : public ::testing::Test {
 protected:
  using enum FakeProgram::Page;
  static constexpr std::initializer_list<FakeProgram::Page> kAll = {kHeaders, kCode, kUnwindTable};

  InspectionTerms terms_{16, true};
};

TEST_F(GuestProgram, GetsNamesAndAWholeStackFromThePageCacheAtItsFirstSample) {
  ProgramInGuest it(terms_, "outer", kAll);
  const OwnedSample sample = it.Observe();
  EXPECT_THAT(CallersOf(sample),
              ElementsAre(FakeProgram::kReturnToOuter, FakeProgram::kReturnToStart));
  EXPECT_EQ(sample.sample.stack, StackExtent::kWhole);
  EXPECT_TRUE(HasName(ProgramOf(sample), "outer"));
  EXPECT_TRUE(HasName(ProgramOf(sample), "outer@plt"));
  EXPECT_TRUE(HasName(ProgramOf(sample), "dd+0x1040"));
  EXPECT_THAT(it.incidents, IsEmpty());
}

TEST_F(GuestProgram, IsUnwoundByItsCodeIfItsTableIsNotInMemory) {
  ProgramInGuest it(terms_, "outer", {kHeaders, kCode});
  EXPECT_THAT(CallersOf(it.Observe()),
              ElementsAre(FakeProgram::kReturnToOuter, FakeProgram::kReturnToStart));
  EXPECT_EQ(terms_.readings.totals().incomplete, 1u);
}

TEST_F(GuestProgram, CountsWhatIsMissingAndIsReadAgainLater) {
  ProgramInGuest it(terms_, "outer", kAll);
  it.guest.GiveToAnotherFile(kCode);
  it.guest.GiveToAnotherFile(kUnwindTable);
  EXPECT_THAT(CallersOf(it.Observe()), IsEmpty());
  EXPECT_THAT(it.incidents, ElementsAre("no-unwind-rule"));
  it.Cache(kUnwindTable);
  EXPECT_EQ(it.Observe().sample.stack, StackExtent::kWhole);
}

TEST_F(GuestProgram, KeepsNoCallerIfItsTableLeadsOutOfCode) {
  ProgramInGuest it(terms_, "outer", kAll);
  it.guest.Put(it.sp() + 40, it.sp());
  EXPECT_THAT(CallersOf(it.Observe()), IsEmpty());
  EXPECT_THAT(it.incidents, ElementsAre("stack-torn"));
}

TEST_F(GuestProgram, KeepsNoCallerOfALateCopyThatHasCalledAnotherFunction) {
  ProgramInGuest it(terms_, "outer", kAll);
  it.guest.Write(FakeLinux::kProgramCode, FakeProgram::Pages()[kCode]);
  it.may_be_late = true;
  EXPECT_EQ(it.Observe().callers.size(), 2u);
  it.guest.Put(it.sp() + 8, kProgramBase + FakeProgram::kReturnToStart);
  EXPECT_THAT(CallersOf(it.Observe()), IsEmpty());
  EXPECT_THAT(it.incidents, ElementsAre("stack-torn"));
}

TEST_F(GuestProgram, SharesItsTablesOnlyWithAGuestThatHasTheSamePages) {
  ProgramInGuest first(terms_, "outer", kAll), same(terms_, "outer", kAll),
      forger(terms_, "other", kAll);
  const KnownFilePtr known = ProgramOf(first.Observe());
  EXPECT_EQ(ProgramOf(same.Observe()), known);
  EXPECT_FALSE(HasName(ProgramOf(forger.Observe()), "outer"));
  EXPECT_EQ(terms_.readings.totals().parsed, 2u);
  EXPECT_EQ(terms_.readings.totals().shared, 1u);
}

TEST_F(GuestProgram, GetsItsProcessAndCallersAfterwardsIfTheKernelHadNotBeenRead) {
  ProgramInGuest it(terms_, "outer", kAll);
  it.Take();
  EXPECT_FALSE(it.Finish().task);
  it.guest.SwitchTo(1);
  it.guest.Put(it.sp() + 8, 0);
  it.ReadKernel();
  const OwnedSample sample = it.Finish();
  EXPECT_EQ(sample.sample.pid, 100u);
  EXPECT_EQ(sample.sample.stack, StackExtent::kWhole);
  EXPECT_EQ(sample.callers.size(), 2u);
}

TEST_F(GuestProgram, LeavesWaitingSamplesForTheNextReleaseOnceTheTimeIsUp) {
  ProgramInGuest it(terms_, "outer", kAll);
  for (int sample = 0; sample < 5; ++sample) it.Take();
  it.ReadKernel();
  EXPECT_EQ(it.ReleaseUntil({}), 1);
  EXPECT_EQ(it.ReleaseUntil({}), 2);
  EXPECT_EQ(it.ReleaseUntil(GuestInspection::Clock::time_point::max()), 5);
  EXPECT_EQ(terms_.waiting_bytes, 0u);
  terms_.readings.AwaitAll(GuestInspection::Clock::now() + 1min);  // they read the guest
}

TEST_F(GuestProgram, IsChargedToNoOtherIfItHasEndedBeforeTheKernelIsRead) {
  ProgramInGuest it(terms_, "outer", kAll);
  it.Take();
  it.guest.Exit(0);
  it.ReadKernel();
  EXPECT_FALSE(it.Finish().task);
  EXPECT_THAT(it.incidents, ElementsAre("task-not-found"));
}

TEST(FileSlot, IsReadEverMoreSeldomUntilNothingIsMissing) {
  FileSlot slot;
  FileSlot::Clock::time_point now;
  for (const auto pause : {2s, 6s, 18s}) {
    ASSERT_TRUE(slot.BeginReading(now));
    EXPECT_FALSE(slot.BeginReading(now + 1h));
    slot.EndReading(AddReading(nullptr, {}, "", false), now);
    now += pause;
    EXPECT_FALSE(slot.BeginReading(now - 1ms));
  }
  slot.EndReading(AddReading(nullptr, {}, "", true), now);
  EXPECT_FALSE(slot.BeginReading(now + 24h));
}

TEST(GuestFiles, HaveLimits) {
  GuestFiles files;
  std::size_t readings = 0;
  for (std::size_t n = 0; n < GuestFiles::kMaxFiles; ++n)
    readings += files.BeginReading(files.SlotOf({std::to_string(n)}, {}), {}) ? 1 : 0;
  EXPECT_EQ(readings, GuestFiles::kMaxReadings);
  EXPECT_EQ(files.SlotOf({"one more"}, {}), nullptr);
  files.Sweep(GuestFiles::Clock::time_point(1min));
  EXPECT_NE(files.SlotOf({"one more"}, {}), nullptr);
}

// As on KVM with Intel's processors: in function 3, with a copy of the stack and no pointer into
// it.
class WithNoStackPointer : public ::testing::Test {
 protected:
  WithNoStackPointer() {
    PutCall(1, 2);
    PutCall(2, 3);
  }
  void PutCall(std::uint64_t from, std::uint64_t to) {
    guest_.Put(guest_.Function(from) + 4,
               (guest_.Function(to) - guest_.Function(from) - 9) << 8 | 0xe8);
  }
  Inspector::Activity Inspect() {
    Inspector inspector(guest_.reader(), 16);
    inspector.Use(guest_.ReadKernel());
    Capture capture{guest_.InKernel(0)};
    inspector.Inspect(capture, {});
    const std::uint64_t page = sp_ - sp_ % kGuestPageSize;
    capture.copies.push_back(
        {page,
         VirtualMemory(guest_.reader(), capture.vcpu.context.cr3, false).Get<GuestPage>(page)});
    capture.is_live = false;
    capture.vcpu.context.cr3 = 0;
    capture.vcpu.frame = {guest_.Function(3) + 5};
    return inspector.Inspect(capture, {});
  }

  FakeLinux guest_{{}};
  std::uint64_t sp_ = guest_.InKernel(0).frame.sp;
};

TEST_F(WithNoStackPointer, TheOneFrameThatReachesTheTopIsBelieved) {
  guest_.Put(sp_ - 200, guest_.Function(2) + 9);  // an old one
  const Inspector::Activity activity = Inspect();
  ASSERT_EQ(activity.kernel_callers, 2u);
  EXPECT_EQ(activity.callers[0], guest_.Function(2) + 9);
  EXPECT_EQ(activity.callers[1], guest_.Function(1) + 9);
  EXPECT_FALSE(activity.lacks_stack_pointer);
}

TEST_F(WithNoStackPointer, NoFrameIsBelievedIfTwoFit) {
  PutCall(3, 3);
  guest_.Put(sp_ - 8, guest_.Function(3) + 9);
  const Inspector::Activity activity = Inspect();
  EXPECT_THAT(activity.callers, IsEmpty());
  EXPECT_TRUE(activity.lacks_stack_pointer);
  EXPECT_TRUE(activity.task);
}

TEST_F(WithNoStackPointer, NoFrameIsBelievedWhoseCallerHasCalledAnotherFunction) {
  PutCall(1, 7);
  EXPECT_THAT(Inspect().callers, IsEmpty());
}

}  // namespace
}  // namespace op
