// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "oprofiled/guest/guest_files.h"
#include "oprofiled/guest/process_map.h"
#include "oprofiled/guest/stack_search.h"
#include "oprofiled/guest/task_finder.h"

namespace op {

// Finds what a vCPU was doing when its registers were read: its task, the files at its addresses
// and its callers. The vCPU runs on meanwhile, so each finding is checked against those registers.
class Inspector {
 public:
  using Clock = std::chrono::steady_clock;

  // Whatever the guest's memory holds.
  static constexpr int kMaxReadsPerSample = 256;

  struct Activity {
    std::optional<GuestTask> task;
    std::vector<std::uint64_t> callers;  // innermost first
    std::size_t kernel_callers = 0;      // how many of those are in kernel mode
    bool task_has_left = false;
    bool stack_is_torn = false;
    bool stack_is_whole = false;  // the callers reach the start of the thread
    bool lacks_stack_pointer = false;
    bool lacks_pages = false;           // a file's are not in memory, and so callers are missing
    std::shared_ptr<FileSlot> awaited;  // a file that is being read, and will tell more
  };

  // `depth` is the most callers that are wanted. Without `readings`, which must outlive this, no
  // file is read, and programs' callers come from frame pointers.
  Inspector(FrameReader read, std::size_t depth, FileReadings* readings = nullptr)
      : read_(std::move(read)), depth_(depth), readings_(readings) {}
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;

  void Use(GuestKernelPtr kernel);
  // For all but files, which another thread reads.
  void ReadThrough(FrameReader read) { read_here_ = std::move(read); }
  // What it remembers of the guest is read anew from this time on.
  Clock::time_point expiry() const { return expiry_; }
  // Whether a sample could tell more once the kernel has been read.
  bool awaits_kernel() const { return !kernel_ || kernel_->is_being_read; }
  bool may_unwind_programs() const { return awaits_kernel() || kernel_->task_layout; }
  std::uint64_t pages_read() const { return pages_read_; }

  CpuPlaces PlacesOf(std::uint64_t kernel_gs) const;
  // The pages that hold the tops of a live capture's stacks and its CPU's current task, and those
  // beside them that may do so next.
  std::vector<MappedPage> BusyPagesOf(const Capture& capture, Clock::time_point now);
  // For a live capture that is to wait: copies more of its program's stack, which changes seldom.
  void CopyOuterFrames(Capture& capture);
  // Notes what will tell a live capture's task once the kernel has been read. False if nothing can.
  bool NoteWitness(Capture& capture);
  // False if its copies show that the CPU's task is not the idle one.
  bool MayBeIdle(const Capture& capture);
  // It leaves in the capture what a later inspection of it would no longer find.
  Activity Inspect(Capture& capture, Clock::time_point now);
  // Live captures of the tasks that are in a sleep which no signal ends.
  std::vector<Capture> CaptureStuckTasks(Clock::time_point now);
  // Due before captures that are later than the last inspection, but not live.
  void ForgetPages();

 private:
  class ProgramWalk;

  FrameReader BudgetedReader();
  // Null if the kernel is not known, or is no longer there.
  VirtualMemory* KernelMemory(const KernelContext& context, Clock::time_point now);
  void Renew(const KernelContext& context, Clock::time_point now);
  void FindTask(Capture& capture, VirtualMemory& memory, const TaskLayout& layout);
  std::optional<StackFrame> InspectKernel(const Capture& capture, VirtualMemory& memory,
                                          Activity& activity);
  void InspectTask(Capture& capture, const std::optional<StackFrame>& in_program,
                   VirtualMemory& memory, Clock::time_point now, Activity& activity);

  FrameReader read_;
  FrameReader read_here_ = read_;
  std::size_t depth_;
  FileReadings* readings_;
  GuestKernelPtr kernel_;
  int reads_left_ = 0;
  std::uint64_t pages_read_ = 0;
  TaskFinder tasks_;
  bool has_surveyed_ = false;
  StackSearch search_;
  GuestFiles files_;

  // Kept for a second.
  Clock::time_point expiry_;
  PagingRoot root_;
  std::optional<VirtualMemory> kernel_memory_;
  // By their `struct mm_struct`, pid and number of execs.
  std::map<std::tuple<std::uint64_t, std::uint32_t, std::uint64_t>, ProcessMap> processes_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> cgroups_;
};

}  // namespace op
