// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "oprofiled/guest/guest_kernel.h"
#include "oprofiled/guest/page_tables.h"

namespace op {

inline constexpr std::uint64_t kKernelStackSize = 16 << 10;

struct StackFrame {
  std::uint64_t pc = 0;
  std::uint64_t sp = 0;
  std::uint64_t bp = 0;
  bool is_32_bit = false;
};

struct FrameChain {
  // Innermost first. Where code has no frame pointers the last of them are not code at all, which
  // the caller must check.
  std::vector<std::uint64_t> callers;
  bool is_whole = false;  // it ended with the null pointer that a thread starts with
};

FrameChain FollowFramePointers(VirtualMemory& memory, const StackFrame& frame, std::size_t depth);

struct KernelStack {
  std::vector<std::uint64_t> callers;  // innermost first
  std::optional<StackFrame> user;      // where a program entered the kernel
  // It led out of the code, as it had changed since the registers were read. It has no callers.
  bool is_torn = false;
  bool is_whole = false;  // it reached the start of one of the kernel's own threads
};

// By ORC, or else by frame pointers if the kernel has those. `kernel` has a start and symbols.
KernelStack UnwindKernel(VirtualMemory& memory, const GuestKernel& kernel, StackFrame frame);

}  // namespace op
