// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/unwind.h"

#include <algorithm>

namespace op {
namespace {

using Base = UnwindRule::Base;
using Kind = UnwindRule::Kind;

constexpr std::size_t kMaxKernelDepth = 128;
constexpr std::uint64_t kMaxFrameSize = 8 << 20;
// In `struct pt_regs`, which ends with what the processor pushes: IP, CS, flags, SP and SS.
constexpr std::uint64_t kSavedBp = 4 * 8;
constexpr std::uint64_t kSavedIp = 16 * 8;
constexpr std::uint64_t kSavedSize = 21 * 8;

constexpr UnwindRule kNoRule;
constexpr UnwindRule kByFramePointer = {0, 16, -16, Kind::kCall, Base::kBp, Base::kCallersSp};

// Null if `address` cannot be code.
const UnwindRule* RuleAt(const GuestKernel& kernel, std::uint64_t start, std::uint64_t address) {
  const UnwindRules* rules = kernel.rules.get();
  std::uint64_t offset = address - start;
  if (const GuestModule* const module = kernel.ModuleAt(address)) {
    rules = &module->rules;
    offset = address - module->loaded.code.start;
  } else if (!kernel.symbols->text.Contains(offset + kLinuxLinkAddress)) {
    // Generated code, such as BPF's, keeps frame pointers.
    return address >= kLinuxImageArea.end && kLinuxModuleArea.Contains(address) ? &kByFramePointer
                                                                                : nullptr;
  }
  if (!kernel.rules) return kernel.has_frame_pointers ? &kByFramePointer : &kNoRule;
  const auto after = std::ranges::upper_bound(*rules, offset, {}, &UnwindRule::offset);
  return after != rules->begin() ? &*std::prev(after) : &kNoRule;
}

std::uint64_t Plus(std::uint64_t address, std::int16_t offset) {
  return address + static_cast<std::uint64_t>(std::int64_t{offset});
}

std::optional<std::uint64_t> CallersSp(VirtualMemory& memory, const UnwindRule& rule,
                                       const StackFrame& frame) {
  switch (rule.sp_base) {
    case Base::kSp:
      return Plus(frame.sp, rule.sp_offset);
    case Base::kBp:
      return Plus(frame.bp, rule.sp_offset);
    case Base::kAtSp:
      return Plus(memory.Get(frame.sp), rule.sp_offset);
    case Base::kAtBp:
      return memory.Get(Plus(frame.bp, rule.sp_offset));
    default:
      return std::nullopt;
  }
}

// What an entry into the kernel has saved at `pushed`. A PC of 0 if that cannot be such a thing.
StackFrame InterruptedFrame(VirtualMemory& memory, std::uint64_t pushed, std::uint64_t bp) {
  const auto [pc, selector, flags, sp] = memory.Get<std::array<std::uint64_t, 4>>(pushed);
  // Linux's segments for programs, and Xen's, which differ in their high byte.
  const std::uint64_t segment = selector & 0x1fff;
  const bool is_user = segment == 0x33 || segment == 0x23;
  return {IsUpperHalf(pc) || is_user ? pc : 0, sp, bp, segment == 0x23};
}

StackFrame CallerOf(VirtualMemory& memory, const UnwindRule& rule, const StackFrame& frame,
                    std::uint64_t sp) {
  std::uint64_t bp = rule.kind == Kind::kRegisters ? memory.Get(sp + kSavedBp) : frame.bp;
  if (rule.bp_base == Base::kCallersSp) bp = memory.Get(Plus(sp, rule.bp_offset));
  if (rule.bp_base == Base::kBp) bp = memory.Get(Plus(frame.bp, rule.bp_offset));
  if (rule.kind == Kind::kCall) return {memory.Get(sp - 8), sp, bp};
  return InterruptedFrame(memory, rule.kind == Kind::kRegisters ? sp + kSavedIp : sp, bp);
}

// A system call leaves no mark in the chain of frame pointers: it clears RBP, or in RHEL 7 leaves
// the program's. But the registers that it has saved are at the top of the task's stack.
void FinishAtTopOfStack(VirtualMemory& memory, const StackFrame& outermost, KernelStack& stack) {
  constexpr std::uint64_t kNearTheTop = 256;
  constexpr std::uint64_t kRoomForFred = 16;
  const std::uint64_t top = (outermost.sp | (kKernelStackSize - 1)) + 1;
  if (top - outermost.sp > kNearTheTop) return;
  for (const std::uint64_t saved : {top - kSavedSize, top - kRoomForFred - kSavedSize}) {
    const std::uint64_t bp = outermost.bp != 0 ? outermost.bp : memory.Get(saved + kSavedBp);
    const StackFrame user = InterruptedFrame(memory, saved + kSavedIp, bp);
    if (user.pc != 0 && !IsUpperHalf(user.pc)) stack.user = user;
  }
  stack.is_whole = !stack.user;
}

}  // namespace

FrameChain FollowFramePointers(VirtualMemory& memory, const StackFrame& frame, std::size_t depth) {
  const std::uint64_t word = frame.is_32_bit ? 4 : 8;
  const auto word_at = [&](std::uint64_t address) -> std::uint64_t {
    return frame.is_32_bit ? memory.Get<std::uint32_t>(address) : memory.Get(address);
  };
  FrameChain chain;
  for (std::uint64_t sp = frame.sp, bp = frame.bp;
       chain.callers.size() < depth && bp - sp < kMaxFrameSize && bp % word == 0;) {
    const std::uint64_t caller = word_at(bp + word);
    if (caller == 0) break;
    chain.callers.push_back(caller);
    sp = bp + 2 * word;
    bp = word_at(bp);
    chain.is_whole = bp == 0;
  }
  return chain;
}

KernelStack UnwindKernel(VirtualMemory& memory, const GuestKernel& kernel, StackFrame frame) {
  const std::uint64_t start = kernel.start.value_or(0);
  KernelStack stack;
  const UnwindRule* rule = RuleAt(kernel, start, frame.pc);
  while (rule != nullptr && stack.callers.size() < kMaxKernelDepth) {
    UnwindRule step = *rule;
    if (rule == &kByFramePointer) {
      if (!IsUpperHalf(frame.bp)) {
        FinishAtTopOfStack(memory, frame, stack);
        break;
      }
      // An interrupt marks the pointer to the registers that it has saved.
      if (frame.bp % 2 != 0) step = {0, -1, 0, Kind::kRegisters, Base::kBp};
    }
    stack.is_whole = step.kind == Kind::kOutermost;
    const std::optional<std::uint64_t> sp = CallersSp(memory, step, frame);
    if (step.kind == Kind::kUnknown || step.kind == Kind::kOutermost || !sp) break;
    const bool is_call = step.kind == Kind::kCall;
    if (is_call && *sp == frame.sp) return {.is_torn = true};
    frame = CallerOf(memory, step, frame, *sp);
    if (!is_call && frame.pc != 0 && !IsUpperHalf(frame.pc)) {
      stack.user = frame;
      break;
    }
    // A call can be the last instruction of its function.
    rule = RuleAt(kernel, start, is_call ? frame.pc - 1 : frame.pc);
    if (rule == nullptr) return {.is_torn = true};
    stack.callers.push_back(frame.pc);
  }
  return stack;
}

}  // namespace op
