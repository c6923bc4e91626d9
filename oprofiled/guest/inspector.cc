// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/inspector.h"

namespace op {
namespace {

constexpr std::chrono::seconds kLifetime(1);
constexpr std::size_t kMaxRemembered = 1024;
constexpr std::size_t kCommandSize = 16;
constexpr std::uint32_t kMaxPid = 4 << 20;

// Has the stacks for entering the kernel and for exceptions.
constexpr AddressRange kCpuEntryArea = {0xfffffe0000000000, 0xfffffe8000000000};

std::uint64_t Remember(std::map<std::uint64_t, std::uint64_t>& tasks, std::uint64_t key,
                       std::uint64_t task) {
  if (tasks.size() >= kMaxRemembered) tasks.clear();
  return tasks[key] = task;
}

GuestTask Describe(VirtualMemory& memory, const TaskLayout& layout, std::uint64_t task) {
  const std::uint64_t leader = memory.Get(task + layout.task.leader);
  GuestTask found{memory.Get<std::uint32_t>(task + layout.task.pid),
                  memory.Get<std::uint32_t>(task + layout.task.tid),
                  memory.Text(leader + layout.task.command, kCommandSize)};
  if (found.pid == 0) found.command = "swapper";  // each CPU's has its own name
  return found;
}

// False if there is no code at `address`.
bool AddMapping(const ProcessMap::View& view, ProcessMap& process, std::uint64_t address,
                GuestTask& task) {
  if (task.MappingAt(address) != nullptr) return true;
  const std::optional<GuestMapping> mapping = process.CodeAt(view, address);
  if (mapping) task.mappings.push_back(*mapping);
  return mapping.has_value();
}

}  // namespace

void Inspector::Use(GuestKernelPtr kernel) {
  kernel_ = std::move(kernel);
  expiry_ = {};
}

FrameReader Inspector::BudgetedReader() {
  return [this](std::uint64_t frame, GuestPage& page) {
    return --reads_left_ >= 0 && read_(frame, page);
  };
}

void Inspector::Renew(const KernelContext& context, Clock::time_point now) {
  kernel_memory_.reset();
  processes_.clear();
  const std::optional<PagingRoot> root = ReadKernelRoot(BudgetedReader(), context);
  if (!root) return;
  VirtualMemory& memory = kernel_memory_.emplace(BudgetedReader(), *root);
  // Another kernel, or tables that were freed before they were read.
  if (memory.Get<KernelMark::Bytes>(kernel_->mark.address) != kernel_->mark.bytes) {
    kernel_memory_.reset();
  }
  expiry_ = now + kLifetime;
}

Inspector::Activity Inspector::Inspect(const Vcpu& vcpu, Clock::time_point now) {
  reads_left_ = kMaxReadsPerSample;
  Activity activity;
  if (kernel_ && kernel_->symbols) {
    if (now >= expiry_ || !kernel_memory_) Renew(vcpu.context, now);
    if (kernel_memory_) {
      kernel_memory_->ForgetPages();
      InspectLinux(vcpu, *kernel_memory_, activity);
    }
  } else if (vcpu.in_kernel && !vcpu.frame.is_32_bit && !IsUpperHalf(vcpu.frame.pc)) {
    VirtualMemory unikernel(BudgetedReader(), vcpu.context.cr3, vcpu.context.five_levels);
    const FrameChain chain = FollowFramePointers(unikernel, vcpu.frame, depth_);
    activity = {.callers = chain.callers,
                .kernel_callers = chain.callers.size(),
                .stack_is_whole = chain.is_whole};
  }
  return activity;
}

// The stacks come first, as they change soonest.
void Inspector::InspectLinux(const Vcpu& vcpu, VirtualMemory& memory, Activity& activity) {
  VirtualMemory user(BudgetedReader(), vcpu.context.cr3, vcpu.context.five_levels);
  FrameChain in_program;
  if (!vcpu.in_kernel) {
    in_program = FollowFramePointers(user, vcpu.frame, depth_);
  } else if (depth_ != 0) {
    KernelStack stack = UnwindKernel(memory, *kernel_, vcpu.frame);
    if (stack.user && stack.callers.size() < depth_) {
      in_program = FollowFramePointers(user, *stack.user, depth_ - stack.callers.size() - 1);
      in_program.callers.insert(in_program.callers.begin(), stack.user->pc);
    }
    const bool is_whole = stack.is_whole && stack.callers.size() <= depth_;
    stack.callers.resize(std::min(stack.callers.size(), depth_));
    activity = {.callers = stack.callers,
                .kernel_callers = stack.callers.size(),
                .stack_is_torn = stack.is_torn,
                .stack_is_whole = is_whole};
  }
  if (!kernel_->task_layout) return;

  const ProcessMap::View view{*kernel_->task_layout, memory, user};
  const std::uint64_t address = FindTask(vcpu, memory, view.layout);
  activity.task_has_left = address == 0;
  if (address == 0) return;
  GuestTask& task = activity.task.emplace(Describe(memory, view.layout, address));
  ProcessMap* const process = ProcessOf(view, address);
  if (process == nullptr) return;
  task.executable = process->Executable(view);
  if (!vcpu.in_kernel && !AddMapping(view, *process, vcpu.frame.pc, task)) return;
  for (const std::uint64_t caller : in_program.callers) {
    if (!AddMapping(view, *process, caller, task)) return;
    activity.callers.push_back(caller);
  }
  activity.stack_is_whole |= in_program.is_whole;
}

// Null for a thread of the kernel.
ProcessMap* Inspector::ProcessOf(const ProcessMap::View& view, std::uint64_t task) {
  const std::uint64_t mm = view.kernel.Get(task + view.layout.task.mm);
  if (mm == 0) return nullptr;
  if (processes_.size() >= kMaxRemembered) processes_.clear();
  const auto pid = view.kernel.Get<std::uint32_t>(task + view.layout.task.pid);
  const std::uint64_t execs = view.kernel.Get(task + view.layout.task.execs);
  return &processes_.try_emplace({mm, pid, execs}, mm).first->second;
}

// The CPU's current task, unless the registers are another's. 0 if theirs is not known.
std::uint64_t Inspector::FindTask(const Vcpu& vcpu, VirtualMemory& memory,
                                  const TaskLayout& layout) {
  const std::uint64_t root = FrameIn(vcpu.context.cr3);
  const std::uint64_t stack = vcpu.frame.sp / kKernelStackSize;
  const auto is_task = [&](std::uint64_t task) {
    return IsUpperHalf(task) && memory.Get<std::uint32_t>(task + layout.task.pid) <= kMaxPid &&
           memory.Get<std::uint32_t>(task + layout.task.tid) <= kMaxPid;
  };
  const auto has_stack = [&](std::uint64_t task) {
    return is_task(task) && memory.Get(task + layout.task.stack) / kKernelStackSize == stack;
  };
  const auto has_root = [&](std::uint64_t task) {
    if (!is_task(task)) return false;
    const std::uint64_t mm =
        memory.Get(task + (vcpu.in_kernel ? layout.task.active_mm : layout.task.mm));
    const auto table = memory.tables().Translate(memory.Get(mm + layout.mm.root_table));
    // With page-table isolation, a program runs on the second of two.
    return table && (table->frame == root || (!vcpu.context.is_pv && (table->frame | 1) == root));
  };

  const auto recall = [](const auto& tasks, std::uint64_t key) -> std::uint64_t {
    const auto known = tasks.find(key);
    return known != tasks.end() ? known->second : 0;
  };

  const std::uint64_t current = memory.Get(vcpu.kernel_gs + layout.cpu.current);
  if (vcpu.in_kernel) {
    if (has_stack(current)) return Remember(by_stack_, stack, current);
    const std::uint64_t interrupt_stack = memory.Get(vcpu.kernel_gs + layout.cpu.interrupt_stack);
    // Tables are weaker evidence than a stack: the idle task keeps those of the last process.
    const bool on_cpus_stack = interrupt_stack - vcpu.frame.sp <= kKernelStackSize ||
                               kCpuEntryArea.Contains(vcpu.frame.sp) || !IsUpperHalf(vcpu.frame.sp);
    if (on_cpus_stack) return has_root(current) ? current : 0;
    for (const std::uint64_t task : {recall(by_stack_, stack), recall(by_root_, root)}) {
      if (has_stack(task)) return task;
    }
    return 0;
  }
  if (has_root(current)) return Remember(by_root_, root, current);
  return has_root(recall(by_root_, root)) ? recall(by_root_, root) : 0;
}

}  // namespace op
