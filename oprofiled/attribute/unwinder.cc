// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/attribute/unwinder.h"

#include <algorithm>

#include "libop/elf/unwind_table.h"

namespace op {
namespace {

using Step = UnwindTable::Step;

// For code with no table, such as a JIT compiler's.
Step FollowFramePointer(ThreadState& thread) {
  const std::optional<std::uint64_t> frame = thread.registers[kFramePointer];
  if (!frame || frame < thread.registers[kStackPointer]) return Step::kFailed;
  const std::optional<std::uint64_t> return_address = thread.ReadStack(*frame + 8);
  if (!return_address) return Step::kFailed;
  thread.registers = {};
  thread.registers[kFramePointer] = thread.ReadStack(*frame);
  thread.registers[kStackPointer] = *frame + 16;
  thread.registers[kReturnAddress] = return_address;
  thread.was_interrupted = false;
  return Step::kCaller;
}

}  // namespace

bool Unwinder::Unwind(const Sample& sample, Process& process, UserImages& images) {
  callers_.clear();
  for (const CallFrame& caller : sample.callers) {
    if (caller.mode != Mode::kUser) callers_.push_back(caller);
  }
  ThreadState thread = *sample.user_state;
  for (bool is_caller = sample.mode != Mode::kUser;; is_caller = true) {
    const std::uint64_t address = thread.registers[kReturnAddress].value_or(0);
    Region* const region = process.space.Find(address);
    if (region == nullptr) break;
    if (is_caller && callers_.size() >= depth_) return false;
    if (is_caller) callers_.push_back({address, Mode::kUser});

    const Location place = images.Locate(sample.pid, process, *region, address);
    UnwindTable* const table = place.image->unwind_table.get();
    Step step = table != nullptr ? table->Unwind(place.offset, thread) : Step::kNoRule;
    if (step == Step::kNoRule && how_ == Unwinding::kAuto) step = FollowFramePointer(thread);
    if (step == Step::kOutermost) return true;
    if (step != Step::kCaller) break;
  }
  if (how_ == Unwinding::kAuto) ContinueByFramePointers(sample);
  return false;
}

// The kernel has followed them beyond the end of the copy. If it came by our last frame, the rest
// of its chain is the rest of ours. In a recursion, that is the visit with the same number.
void Unwinder::ContinueByFramePointers(const Sample& sample) {
  if (callers_.empty()) return;
  const CallFrame last = callers_.back();
  auto visits = std::ranges::count(callers_, last);
  for (const CallFrame& caller : sample.callers) {
    if (visits == 0 && callers_.size() < depth_) callers_.push_back(caller);
    if (visits != 0 && caller == last) --visits;
  }
}

}  // namespace op
