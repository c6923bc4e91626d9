// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/orc.h"

namespace op {
namespace {

std::uint64_t Plus(std::uint64_t address, std::int16_t offset) {
  return address + static_cast<std::uint64_t>(std::int64_t{offset});
}

std::uint64_t WordAt(const ThreadState& thread, std::uint64_t address) {
  return thread.ReadStack(address).value_or(0);
}

std::optional<std::uint64_t> CallersSp(const UnwindRule& rule, const ThreadState& thread) {
  using Base = UnwindRule::Base;
  switch (rule.sp_base) {
    case Base::kSp:
      return Plus(thread.sp(), rule.sp_offset);
    case Base::kBp:
      return Plus(thread.bp(), rule.sp_offset);
    case Base::kAtSp:
      return Plus(WordAt(thread, thread.sp()), rule.sp_offset);
    case Base::kAtBp:
      return WordAt(thread, Plus(thread.bp(), rule.sp_offset));
    default:
      return std::nullopt;
  }
}

}  // namespace

void ReturnFromInterrupt(ThreadState& thread, std::uint64_t pushed, std::uint64_t bp) {
  const std::uint64_t pc = WordAt(thread, pushed);
  // Linux's segments for programs, and Xen's, which differ in their high byte.
  const std::uint64_t segment = WordAt(thread, pushed + 8) & 0x1fff;
  const bool is_user = segment == 0x33 || segment == 0x23;
  thread.MoveTo(pc >> 63 != 0 || is_user ? pc : 0, WordAt(thread, pushed + 24), bp);
  thread.is_32_bit = segment == 0x23 && pc >> 63 == 0;
  thread.was_interrupted = true;
}

UnwindStep UnwindByOrc(const UnwindRule& rule, ThreadState& thread) {
  using Kind = UnwindRule::Kind;
  if (rule.kind == Kind::kOutermost) return UnwindStep::kOutermost;
  const std::optional<std::uint64_t> sp = CallersSp(rule, thread);
  if (rule.kind == Kind::kUnknown || !sp) return UnwindStep::kNoRule;
  if (rule.kind == Kind::kCall && *sp == thread.sp()) return UnwindStep::kFailed;
  std::uint64_t bp = rule.kind == Kind::kRegisters ? WordAt(thread, *sp + kSavedBp) : thread.bp();
  if (rule.bp_base == UnwindRule::Base::kCallersSp) bp = WordAt(thread, Plus(*sp, rule.bp_offset));
  if (rule.bp_base == UnwindRule::Base::kBp) bp = WordAt(thread, Plus(thread.bp(), rule.bp_offset));
  if (rule.kind == Kind::kCall) {
    thread.MoveTo(WordAt(thread, *sp - 8), *sp, bp);
    thread.was_interrupted = false;
  } else {
    ReturnFromInterrupt(thread, rule.kind == Kind::kRegisters ? *sp + kSavedIp : *sp, bp);
  }
  return UnwindStep::kCaller;
}

}  // namespace op
