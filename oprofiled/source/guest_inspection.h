// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <list>

#include "oprofiled/guest/inspector.h"
#include "oprofiled/source/guest_finding.h"

namespace op {

// The event off-cpu.
struct WaitingEvent {
  std::uint32_t index = 0;  // in the plan
  std::chrono::nanoseconds period{};
};

// What the guests of one source have in common.
struct InspectionTerms {
  // For the copied stacks of all samples that wait.
  static constexpr std::size_t kMaxWaitingBytes = 96 << 20;

  InspectionTerms(std::size_t callers, bool unwinds_by_tables)
      : depth(callers), readings(callers != 0 && unwinds_by_tables) {}

  std::size_t depth;
  FileReadings readings;
  std::size_t waiting_bytes = 0;
};

// Turns one guest's captures into samples with their tasks, files and callers, on any hypervisor.
// A sample waits while the kernel, or a file that it is in, is being read. Call all that share
// their terms from one thread at a time.
class GuestInspection {
 public:
  using Clock = Inspector::Clock;

  static constexpr std::size_t kMaxWaiting = 1 << 16;

  enum class Patience : std::uint8_t { kUsual, kNone };

  // `read` is called on other threads too.
  GuestInspection(FrameReader read, InspectionTerms& terms)
      : terms_(terms), inspector_(std::move(read), terms.depth, &terms.readings) {}
  GuestInspection(const GuestInspection&) = delete;
  GuestInspection& operator=(const GuestInspection&) = delete;
  ~GuestInspection();

  Inspector& inspector() { return inspector_; }
  const Inspector& inspector() const { return inspector_; }

  void Add(const Sample& sample, Capture capture, Clock::time_point now,
           std::vector<GuestFinding>& findings);
  // Samples the tasks that are stuck, if that was last done long enough ago.
  void SampleStuckTasks(DomainId guest, const WaitingEvent& event, Clock::time_point now,
                        std::vector<GuestFinding>& findings);
  // Passes on those that need wait no longer. Returns whether any still wait for a file. Once it
  // has dealt with one after `deadline`, it leaves the others for the next call.
  bool Release(Patience patience, Clock::time_point now, std::vector<GuestFinding>& findings,
               Clock::time_point deadline = Clock::time_point::max());

 private:
  struct Waiting {
    Sample sample;
    Capture capture;
    Clock::time_point since;
    std::shared_ptr<FileSlot> file;  // null while it waits for the kernel

    std::size_t bytes() const { return capture.copies.size() * sizeof(Capture::Copy); }
  };

  void Hold(Waiting waiting);
  bool HasRoomFor(const Waiting& waiting) const;
  // False if it must wait for a file, which it may do unless `now_or_never`.
  bool Finish(Waiting& waiting, bool now_or_never, Clock::time_point now,
              std::vector<GuestFinding>& findings);

  InspectionTerms& terms_;
  Inspector inspector_;
  std::list<Waiting> waiting_;
  Clock::time_point last_survey_;
};

// A line for opcontrol --status. Empty if no file has been read.
std::string DescribeReadings(const FileReadings::Totals& totals);

}  // namespace op
