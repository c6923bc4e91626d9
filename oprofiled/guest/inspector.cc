// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/inspector.h"

#include <algorithm>

#include "oprofiled/guest/program_walk.h"

namespace op {
namespace {

constexpr std::chrono::seconds kLifetime(1);
constexpr std::size_t kMaxRemembered = 1024;
constexpr int kMaxReadsPerSurvey = 32768;
constexpr std::uint64_t kCopiedProgramPages = 7;

// 0 if it has no copy of that.
std::uint64_t CurrentTaskIn(const Capture& capture, const TaskLayout& layout) {
  return capture.WordAt(capture.vcpu.kernel_gs + layout.cpu.current, nullptr);
}

}  // namespace

void Inspector::Use(GuestKernelPtr kernel) {
  kernel_ = std::move(kernel);
  kernel_memory_.reset();
  has_surveyed_ = false;
  search_.Forget();
}

FrameReader Inspector::BudgetedReader() {
  return [this](std::uint64_t frame, GuestPage& page) {
    if (--reads_left_ < 0) return false;
    ++pages_read_;
    return read_here_(frame, page);
  };
}

void Inspector::Renew(const KernelContext& context, Clock::time_point now) {
  kernel_memory_.reset();
  processes_.clear();
  cgroups_.clear();
  files_.Sweep(now);
  const std::optional<TaskLayout>& layout = kernel_->task_layout;
  const std::optional<PagingRoot> root =
      layout && layout->root_frame != 0
          ? ReadRoot(BudgetedReader(), layout->root_frame * kGuestPageSize, layout->levels == 5)
          : ReadKernelRoot(BudgetedReader(), context);
  if (!root) return;
  VirtualMemory& memory = kernel_memory_.emplace(BudgetedReader(), root_ = *root);
  // Another kernel, or tables that were freed before they were read.
  if (memory.Get<KernelMark::Bytes>(kernel_->mark.address) != kernel_->mark.bytes) {
    kernel_memory_.reset();
  }
  expiry_ = now + kLifetime;
}

VirtualMemory* Inspector::KernelMemory(const KernelContext& context, Clock::time_point now) {
  if (!kernel_ || !kernel_->symbols) return nullptr;
  if (now >= expiry_ || !kernel_memory_) Renew(context, now);
  return kernel_memory_ ? &*kernel_memory_ : nullptr;
}

void Inspector::ForgetPages() {
  if (kernel_memory_) kernel_memory_->ForgetPages();
}

CpuPlaces Inspector::PlacesOf(std::uint64_t kernel_gs) const {
  if (!kernel_ || !kernel_->task_layout || kernel_gs == 0) return {};
  const auto& cpu = kernel_->task_layout->cpu;
  return {kernel_gs + cpu.current, cpu.xen_runstate != 0 ? kernel_gs + cpu.xen_runstate : 0};
}

std::vector<MappedPage> Inspector::BusyPagesOf(const Capture& capture, Clock::time_point now) {
  const VcpuState& vcpu = capture.vcpu;
  reads_left_ = kMaxReadsPerSample;
  VirtualMemory* const kernel = KernelMemory(vcpu.context, now);
  if (kernel == nullptr && !awaits_kernel()) return {};
  VirtualMemory own(BudgetedReader(), vcpu.context.cr3, vcpu.context.five_levels);
  VirtualMemory& upper = kernel != nullptr ? *kernel : own;
  std::vector<MappedPage> pages;
  const auto add = [&](std::uint64_t address) {
    address -= address % kGuestPageSize;
    const auto found = (IsUpperHalf(address) ? upper : own).tables().Translate(address);
    if (found && std::ranges::count(pages, address, &MappedPage::address) == 0)
      pages.push_back({address, found->frame});
  };
  const TaskLayout* const layout =
      kernel && kernel_->task_layout ? &*kernel_->task_layout : nullptr;
  StackPointers stacks;
  upper.ForgetPages();
  if (depth_ != 0) {
    stacks = capture.Stacks(upper);
    if (stacks.on_task_stack == 0 && layout != nullptr)
      stacks.on_task_stack =
          upper.Get(CurrentTaskIn(capture, *layout) + layout->task.stack) + kKernelStackSize - 1;
  }
  if (stacks.in_program != 0) {
    add(stacks.in_program - kGuestPageSize);
    for (std::uint64_t page = 0; page < kBusyStackPages; ++page)
      add(stacks.in_program + page * kGuestPageSize);
  }
  for (const std::uint64_t address : {stacks.on_interrupt_stack, stacks.on_task_stack}) {
    if (IsUpperHalf(address)) add(address);
  }
  if (IsUpperHalf(stacks.on_task_stack)) add(stacks.on_task_stack | (kKernelStackSize - 1));
  const CpuPlaces places = PlacesOf(vcpu.kernel_gs);
  if (places.current_task != 0) add(places.current_task);
  if (places.xen_runstate != 0 && depth_ != 0) add(places.xen_runstate);
  return pages;
}

void Inspector::CopyOuterFrames(Capture& capture) {
  if (depth_ == 0 || capture.is_torn) return;
  reads_left_ = kMaxReadsPerSample;
  VirtualMemory memory(BudgetedReader(), capture.vcpu.context.cr3,
                       capture.vcpu.context.five_levels);
  const std::uint64_t sp = capture.Stacks(memory).in_program;
  for (std::uint64_t page = 1; page < kCopiedProgramPages && capture.PageAt(sp) != nullptr;
       ++page) {
    Capture::Copy copy{(sp / kGuestPageSize + page) * kGuestPageSize};
    if (!capture.PageAt(copy.address) &&
        memory.Read(copy.address, std::as_writable_bytes(std::span(copy.words))))
      capture.copies.push_back(copy);
  }
}

bool Inspector::NoteWitness(Capture& capture) {
  const VcpuState& vcpu = capture.vcpu;
  // A unikernel's callers must be found at once.
  if (vcpu.context.cr3 == 0 || (vcpu.in_kernel && !IsUpperHalf(vcpu.frame.pc))) return false;
  reads_left_ = kMaxReadsPerSample;
  VirtualMemory memory(BudgetedReader(), vcpu.context.cr3, vcpu.context.five_levels);
  const StackPointers stacks = capture.Stacks(memory);
  capture.kernel_stack = stacks.on_task_stack;
  if (stacks.in_program == 0) return stacks.on_task_stack != 0;
  const auto page = memory.tables().Translate(stacks.in_program);
  if (page) capture.witness = {stacks.in_program, page->frame};
  return page.has_value();
}

std::vector<Capture> Inspector::CaptureStuckTasks(Clock::time_point now) {
  reads_left_ = kMaxReadsPerSurvey;
  VirtualMemory* const memory = KernelMemory({}, now);
  if (memory == nullptr || !kernel_->task_layout) return {};
  const TaskLayout& layout = *kernel_->task_layout;
  memory->ForgetPages();
  std::vector<Capture> captures;
  for (const std::uint64_t task : ListTasks(*memory, layout)) {
    if (const std::optional<StackFrame> frame = FrameIfStuck(task, *memory, layout))
      captures.push_back(
          {{.frame = *frame, .in_kernel = true}, ReadTaskFacts(*memory, layout, task)});
  }
  return captures;
}

bool Inspector::MayBeIdle(const Capture& capture) {
  if (!kernel_memory_ || !kernel_->task_layout) return true;
  const TaskLayout& layout = *kernel_->task_layout;
  return kernel_memory_->Get<std::uint32_t>(CurrentTaskIn(capture, layout) + layout.task.pid) == 0;
}

Inspector::Activity Inspector::Inspect(Capture& capture, Clock::time_point now) {
  reads_left_ = kMaxReadsPerSample;
  const VcpuState& vcpu = capture.vcpu;
  Activity activity;
  if (VirtualMemory* const memory = KernelMemory(vcpu.context, now)) {
    if (capture.is_live) memory->ForgetPages();
    // The stack comes first, as it changes soonest.
    const std::optional<StackFrame> in_program = InspectKernel(capture, *memory, activity);
    if (!kernel_->task_layout) return activity;
    if (!capture.task) FindTask(capture, *memory, *kernel_->task_layout);
    InspectTask(capture, in_program, *memory, now, activity);
  } else if (vcpu.in_kernel && !vcpu.frame.is_32_bit && !IsUpperHalf(vcpu.frame.pc)) {
    VirtualMemory unikernel(BudgetedReader(), vcpu.context.cr3, vcpu.context.five_levels);
    const FrameChain chain = FollowFramePointers(
        capture.Reader(capture.is_live ? &unikernel : nullptr), vcpu.frame, depth_);
    activity = {.callers = chain.callers,
                .kernel_callers = chain.callers.size(),
                .stack_is_whole = chain.is_whole};
  }
  return activity;
}

// Returns where the program was.
std::optional<StackFrame> Inspector::InspectKernel(const Capture& capture, VirtualMemory& memory,
                                                   Activity& activity) {
  const VcpuState& vcpu = capture.vcpu;
  activity.lacks_stack_pointer = depth_ != 0 && vcpu.frame.sp == 0;
  if (!vcpu.in_kernel) return vcpu.frame;
  if (depth_ == 0) return std::nullopt;
  std::optional<KernelStack> stack =
      activity.lacks_stack_pointer
          ? search_.Unwind(capture, *kernel_, memory)
          : UnwindKernel(capture.Reader(capture.is_live ? &memory : nullptr), *kernel_, vcpu.frame);
  if (!stack) return std::nullopt;
  const bool is_whole = stack->is_whole && stack->callers.size() <= depth_;
  stack->callers.resize(std::min(stack->callers.size(), depth_));
  activity = {.callers = stack->callers,
              .kernel_callers = stack->callers.size(),
              .stack_is_torn = stack->is_torn,
              .stack_is_whole = is_whole};
  return stack->user;
}

void Inspector::FindTask(Capture& capture, VirtualMemory& memory, const TaskLayout& layout) {
  std::uint64_t task = 0;
  if (capture.is_live) {
    task = tasks_.FindRunning(capture, memory, layout);
  } else if (capture.witness.address != 0 || capture.kernel_stack != 0) {
    if (!std::exchange(has_surveyed_, true)) {
      reads_left_ = kMaxReadsPerSurvey;
      tasks_.Survey(memory, layout);
      reads_left_ = kMaxReadsPerSample;
    }
    task = tasks_.FindAfterwards(capture, memory, layout, BudgetedReader());
  }
  if (task == 0) return;
  TaskFacts& facts = capture.task.emplace(ReadTaskFacts(memory, layout, task));
  if (!capture.is_live && facts.mm != 0) facts.tid = 0;  // it may have been any of the threads
}

void Inspector::InspectTask(Capture& capture, const std::optional<StackFrame>& in_program,
                            VirtualMemory& memory, Clock::time_point now, Activity& activity) {
  activity.task_has_left = !capture.task || capture.task->pid > kMaxGuestPid;
  if (!capture.task || activity.task_has_left || !kernel_->task_layout) return;
  const TaskLayout& layout = *kernel_->task_layout;
  const TaskFacts& facts = *capture.task;
  GuestTask& task = activity.task.emplace(std::move(capture.found));
  task.pid = facts.pid;
  task.tid = facts.tid;
  task.command = facts.pid == 0 ? "swapper" : facts.command;  // each CPU's has its own name
  if (processes_.size() >= kMaxRemembered) processes_.clear();
  if (cgroups_.size() >= kMaxRemembered) cgroups_.clear();
  if (task.cgroup.empty()) {
    std::string& cgroup = cgroups_[{facts.unified_cgroup, facts.scheduled_cgroup}];
    if (cgroup.empty()) cgroup = ReadCgroup(facts, memory, layout);
    task.cgroup = cgroup;
  }
  if (facts.mm == 0) return;

  const KernelContext& context = capture.vcpu.context;
  const std::uint64_t root =
      context.cr3 != 0 ? context.cr3 : RootFrameOf(facts.mm, memory, layout) * kGuestPageSize;
  VirtualMemory user(BudgetedReader(), root, root_.levels == 5);
  const auto slot_of = [&](const GuestFile& file) {
    return readings_ != nullptr && layout.cache.page_size != 0 ? files_.SlotOf(file, now) : nullptr;
  };
  const ProcessMap::View view{layout, memory, user, slot_of, !IsUnchanged(facts, memory, layout)};
  ProcessMap& process =
      processes_.try_emplace({facts.mm, facts.pid, facts.execs}, facts.mm).first->second;
  if (!task.executable) task.executable = process.Executable(view);
  if (in_program) {
    const bool is_torn = capture.is_torn && depth_ != 0;
    const MemoryReader stack = capture.Reader(capture.is_live ? &user : nullptr);
    ProgramWalk(*this, view, process, root, now, task, activity)
        .Run(*in_program, capture.vcpu.in_kernel,
             in_program->sp != 0 && !is_torn ? &stack : nullptr, capture.may_be_late);
    activity.stack_is_torn |= is_torn;
  }
  if (activity.awaited) capture.found = task;
}

}  // namespace op
