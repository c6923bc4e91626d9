// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "oprofiled/guest/guest_task.h"
#include "oprofiled/guest/linux_start.h"
#include "oprofiled/guest/process_map.h"
#include "oprofiled/guest/stacks.h"

namespace op {

// Finds what a vCPU was doing when its registers were read: its task, the files at its addresses
// and its callers. The vCPU runs on meanwhile, so each finding is checked against those registers.
class Inspector {
 public:
  using Clock = std::chrono::steady_clock;

  // Whatever the guest's memory holds.
  static constexpr int kMaxReadsPerSample = 256;

  struct Vcpu {
    KernelContext context;
    StackFrame frame;
    std::uint64_t kernel_gs = 0;
    bool in_kernel = false;
  };
  struct Activity {
    std::optional<GuestTask> task;
    std::vector<std::uint64_t> callers;  // innermost first
    std::size_t kernel_callers = 0;      // how many of those are in kernel mode
    bool task_has_left = false;
    bool stack_is_torn = false;
    bool stack_is_whole = false;  // the callers reach the start of the thread
  };

  // `depth` is the most callers that are wanted.
  Inspector(FrameReader read, std::size_t depth) : read_(std::move(read)), depth_(depth) {}
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;

  void Use(GuestKernelPtr kernel);
  Activity Inspect(const Vcpu& vcpu, Clock::time_point now);

 private:
  FrameReader BudgetedReader();
  void Renew(const KernelContext& context, Clock::time_point now);
  void InspectLinux(const Vcpu& vcpu, VirtualMemory& memory, Activity& activity);
  std::uint64_t FindTask(const Vcpu& vcpu, VirtualMemory& memory, const TaskLayout& layout);
  ProcessMap* ProcessOf(const ProcessMap::View& view, std::uint64_t task);

  FrameReader read_;
  std::size_t depth_;
  GuestKernelPtr kernel_;
  int reads_left_ = 0;

  // Kept for a second.
  Clock::time_point expiry_;
  std::optional<VirtualMemory> kernel_memory_;
  // By their `struct mm_struct`, pid and number of execs.
  std::map<std::tuple<std::uint64_t, std::uint32_t, std::uint64_t>, ProcessMap> processes_;

  // Tasks seen before, for when the CPU has gone on to another: by root table and by kernel stack.
  std::map<std::uint64_t, std::uint64_t> by_root_, by_stack_;
};

}  // namespace op
