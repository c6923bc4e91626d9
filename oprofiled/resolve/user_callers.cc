// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/resolve/user_callers.h"

#include <algorithm>

#include "libop/unwind/unwind_table.h"

namespace op {

bool UserCallers::Unwind(const Sample& sample, Process& process, UserImages& images) {
  callers_.clear();
  for (const CallFrame& caller : sample.callers) {
    if (caller.mode != Mode::kUser) callers_.push_back(caller);
  }
  ThreadState thread = *sample.user_state;
  for (bool is_caller = sample.mode != Mode::kUser;; is_caller = true) {
    const std::uint64_t address = thread.pc();
    Region* const region = process.space.Find(address);
    if (region == nullptr) break;
    if (is_caller && callers_.size() >= depth_) return false;
    if (is_caller) callers_.push_back({address, Mode::kUser});

    const Location place = images.Locate(sample.pid, process, *region, address);
    UnwindTable* const table = place.image->unwind_table.get();
    UnwindStep step = table != nullptr ? table->Unwind(place.offset, thread) : UnwindStep::kNoRule;
    if (step == UnwindStep::kNoRule && how_ == Unwinding::kAuto)
      step = UnwindByFramePointer(thread);
    if (step == UnwindStep::kOutermost) return true;
    if (step != UnwindStep::kCaller) break;
  }
  if (how_ == Unwinding::kAuto) ContinueByFramePointers(sample);
  return false;
}

// The kernel has followed them beyond the end of the copy. If it came by our last frame, the rest
// of its chain is the rest of ours. In a recursion, that is the visit with the same number.
void UserCallers::ContinueByFramePointers(const Sample& sample) {
  if (callers_.empty()) return;
  const CallFrame last = callers_.back();
  auto visits = std::ranges::count(callers_, last);
  for (const CallFrame& caller : sample.callers) {
    if (visits == 0 && callers_.size() < depth_) callers_.push_back(caller);
    if (visits != 0 && caller == last) --visits;
  }
}

}  // namespace op
