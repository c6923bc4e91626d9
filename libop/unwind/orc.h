// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "libop/unwind/thread_state.h"

namespace op {

// How to find the caller, from `offset` in some code up to the next rule's. This is ORC, whose own
// encoding changes between kernels.
struct UnwindRule {
  enum class Kind : std::uint16_t { kUnknown, kOutermost, kCall, kRegisters, kInterruptFrame };
  enum class Base : std::uint8_t { kNone, kSp, kBp, kAtSp, kAtBp, kCallersSp };

  std::uint32_t offset = 0;
  std::int16_t sp_offset = 0;
  std::int16_t bp_offset = 0;
  Kind kind = Kind::kUnknown;
  Base sp_base = Base::kNone;
  Base bp_base = Base::kNone;

  bool operator==(const UnwindRule&) const = default;
};
using UnwindRules = std::vector<UnwindRule>;  // by offset

// In Linux's `struct pt_regs`, which ends with what the processor pushes: IP, CS, flags, SP and SS.
inline constexpr std::uint64_t kSavedBp = 4 * 8, kSavedIp = 16 * 8, kSavedSize = 21 * 8;

// kFailed says that the stack has changed under it.
UnwindStep UnwindByOrc(const UnwindRule& rule, ThreadState& thread);

// Makes `thread` what an entry into the kernel has interrupted, by the words at `pushed`. Its
// program counter is 0 if they cannot be such a thing.
void ReturnFromInterrupt(ThreadState& thread, std::uint64_t pushed, std::uint64_t bp);

}  // namespace op
