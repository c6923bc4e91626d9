// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/resolve/user_callers.h"

#include <algorithm>

#include "libop/unwind/unwind_table.h"

namespace op {

namespace {

// The copy has left the caches, and each frame is found only once the one before has been read.
void Prefetch(Bytes stack) {
  constexpr std::size_t kLine = 64, kUsualFrames = 2048;
  for (std::size_t at = 0; at < std::min(stack.size(), kUsualFrames); at += kLine)
    __builtin_prefetch(&stack[at]);
}

}  // namespace

// The unwinding of one sample. Each frame is left by its file's table, or else by what its
// instructions show, or else by the frame pointer.
class UserCallers::Walk {
 public:
  Walk(UserCallers& owner, const Sample& sample, Process& process, UserImages& images)
      : callers_(owner.callers_),
        depth_(owner.depth_),
        uses_frame_pointers_(owner.how_ == Unwinding::kAuto),
        sample_(sample),
        process_(process),
        images_(images),
        thread_(*sample.user_state) {}

  bool Run() {
    constexpr std::size_t kRcx = 2;
    const auto first_user = std::ranges::find(sample_.callers, Mode::kUser, &CallFrame::mode);
    callers_.assign(sample_.callers.begin(), first_user);
    chain_ = {first_user, sample_.callers.end()};
    Prefetch(thread_.stack);
    bool is_caller = sample_.mode != Mode::kUser;
    // A system call leaves its return address in that register, and is much like a call.
    if (is_caller && thread_.registers[kRcx] == thread_.pc()) thread_.was_interrupted = false;
    for (;; is_caller = true) {
      Region* const region = process_.space.Find(thread_.pc());
      // Zero is how many coroutines and threads mark the end of their stacks.
      if (region == nullptr && thread_.pc() == 0 && came_by_table_) return true;
      if (region == nullptr) break;
      if (is_caller && !Add(thread_.pc())) return false;
      last_ = thread_.pc();
      is_exact_ = thread_.was_interrupted;
      const UnwindStep step = Leave(*region);
      if (is_caller && is_exact_ && last_ + 1 < region->code.end) ++callers_.back().address;
      if (switch_ != Switch::kNone && uses_frame_pointers_) return ContinueOnGoroutine();
      if (step == UnwindStep::kOutermost) return true;
      if (step != UnwindStep::kCaller) break;
    }
    return uses_frame_pointers_ && ContinueByFramePointers();
  }

 private:
  using Switch = UnwindTable::Outcome::Switch;
  using Proof = CodeRule::Proof;

  bool Add(std::uint64_t address) {
    if (callers_.size() >= depth_) return false;
    callers_.push_back({address, Mode::kUser});
    return true;
  }

  UnwindStep Leave(Region& region) {
    const std::uint64_t pc = thread_.pc();
    const bool was_interrupted = thread_.was_interrupted;
    const Location place = images_.Locate(sample_.pid, process_, region, pc);
    // Until its file is found, nothing can be said.
    if (region.lookup && !place.image->is_anonymous())
      return uses_frame_pointers_ ? UnwindByFramePointer(thread_) : UnwindStep::kFailed;
    UnwindTable* const table = place.image->unwind_table.get();
    const UnwindTable::Outcome outcome =
        table != nullptr ? table->Unwind(place.offset, thread_) : UnwindTable::Outcome();
    has_met_go_ |= table != nullptr && table->is_go();
    const bool has_rule = outcome.step != UnwindStep::kNoRule;
    const bool is_return = std::exchange(came_by_table_, has_rule) && !was_interrupted;
    switch_ = outcome.stack_switch;
    // One byte later would be another function, and one earlier is still this one.
    if (was_interrupted && outcome.is_last_byte) is_exact_ = false;
    if (is_return && outcome.is_signal_frame) is_exact_ = true;
    if (has_rule && (!is_return || !outcome.may_be_trampoline || outcome.is_signal_frame)) {
      knows_sp_ = true;
      return outcome.step;
    }

    CodeCopies::Copy* const copy = images_.CodeAt(sample_, region, pc);
    // JIT compilers push return addresses of their own making, in the midst of a stack.
    const bool is_trampoline = copy != nullptr
                                   ? !place.image->is_anonymous() && !copy->code().FollowsCall(pc)
                                   : !has_rule && outcome.may_be_trampoline;
    if (copy != nullptr && !has_rule && copy->code().IsSignalReturn(pc)) {
      is_exact_ = true;
      return UnwindSignalFrame(thread_);
    }
    if (is_return && is_trampoline) {
      is_exact_ = true;
      return UnwindStep::kOutermost;
    }
    if (has_rule) return outcome.step;
    if (copy != nullptr && LeaveByCode(*copy)) return UnwindStep::kCaller;
    knows_sp_ = false;
    return uses_frame_pointers_ ? UnwindByFramePointer(thread_) : UnwindStep::kNoRule;
  }

  bool LeaveByCode(CodeCopies::Copy& copy) {
    const std::uint64_t pc = thread_.pc();
    const CodeRule rule = copy.RuleAt(pc);
    ThreadState caller = thread_;
    if (rule.proof != Proof::kNone) {
      // A JIT's function may take more from the stack than its frame pointer tells.
      if (!knows_sp_ && rule.saved_bp && HasFramePointer()) return false;
      if (!rule.Apply(caller) || process_.space.Find(caller.pc()) == nullptr) return false;
      if (rule.proof == Proof::kLikely || !knows_sp_) {
        const std::optional<MachineCode> code = CodeAt(caller.pc());
        if (!code || !code->FollowsCall(caller.pc())) return false;
      }
    } else {
      // It has no way out that can be followed, but its way in may be known.
      if (!thread_.was_interrupted || !CodeRule{Proof::kLikely}.Apply(caller)) return false;
      const std::optional<std::uint64_t> entry = CalleeBefore(caller.pc());
      if (!entry || !copy.code().IsFramelessUpTo(*entry, pc)) return false;
    }
    thread_ = caller;
    return true;
  }

  bool HasFramePointer() const {
    ThreadState caller = thread_;
    return uses_frame_pointers_ && UnwindByFramePointer(caller) == UnwindStep::kCaller &&
           process_.space.Find(caller.pc()) != nullptr;
  }

  std::optional<MachineCode> CodeAt(std::uint64_t address) {
    const Region* const region = process_.space.Find(address);
    const CodeCopies::Copy* const copy =
        region != nullptr ? images_.CodeAt(sample_, *region, address) : nullptr;
    return copy != nullptr ? std::optional(copy->code()) : std::nullopt;
  }

  std::optional<std::uint64_t> CalleeBefore(std::uint64_t address) {
    const std::optional<MachineCode> code = CodeAt(address);
    return code ? code->CalleeBefore(address) : std::nullopt;
  }

  // The kernel has followed them beyond the end of the copy. If it came by our last frame, the rest
  // of its chain is the rest of ours. In a recursion, that is the visit with the same number.
  bool ContinueByFramePointers() {
    if (callers_.empty() || callers_.back().mode != Mode::kUser) return false;
    auto visits = std::ranges::count(callers_, callers_.back());
    for (; visits != 0 && !chain_.empty(); chain_ = chain_.subspan(1)) {
      if (chain_.front().address == last_) --visits;
    }
    return AddChain(/*lacks_caller=*/false);
  }

  // Go's runtime runs on the thread's own stack, which begins here. The goroutine's is not in the
  // copy, but the kernel has followed its frame pointers if none has been lost on the way.
  bool ContinueOnGoroutine() {
    std::size_t skipped = sample_.mode == Mode::kUser ? 0 : 1;
    for (std::optional<std::uint64_t> frame = sample_.user_state->bp(); frame != thread_.bp();
         frame = thread_.ReadStack(*frame)) {
      if (!frame || ++skipped >= chain_.size()) return true;
    }
    if (skipped >= chain_.size()) return true;
    chain_ = chain_.subspan(skipped);
    return AddChain(/*lacks_caller=*/switch_ == Switch::kFrameless);
  }

  // Only Go tells where a chain ends. The kernel may have gone on from there, into old frames.
  // A switch that has no frame hides its own caller, which only the call to that can name.
  bool AddChain(bool lacks_caller) {
    using Kind = GoFrames::Kind;
    for (const CallFrame& caller : chain_) {
      if (lacks_caller) {
        const std::optional<std::uint64_t> hidden = CalleeBefore(caller.address);
        if (!hidden) return true;
        if (!Add(*hidden + 1)) return false;
      }
      if (!Add(caller.address)) return false;
      const GoFrames::Frame frame = GoFrameBefore(caller.address);
      if (frame.kind == Kind::kOutermost || frame.kind == Kind::kScheduler) return true;
      lacks_caller = frame.kind == Kind::kSwitch && frame.size == 0;
    }
    return false;
  }

  GoFrames::Frame GoFrameBefore(std::uint64_t address) {
    Region* const region = has_met_go_ ? process_.space.Find(address) : nullptr;
    if (region == nullptr) return {};
    const Location place = images_.Locate(sample_.pid, process_, *region, address);
    const UnwindTable* const table = place.image->unwind_table.get();
    return table != nullptr ? table->GoFrameBefore(place.offset) : GoFrames::Frame();
  }

  std::vector<CallFrame>& callers_;
  std::size_t depth_;
  bool uses_frame_pointers_;
  const Sample& sample_;
  Process& process_;
  UserImages& images_;
  ThreadState thread_;
  std::span<const CallFrame> chain_;  // the kernel's, in user mode, as far as it is not used yet
  std::uint64_t last_ = 0;            // the address of the frame in hand
  bool is_exact_ = false;             // that is the place itself, and not the end of a call
  bool came_by_table_ = false;
  bool knows_sp_ = true;
  bool has_met_go_ = false;
  Switch switch_ = Switch::kNone;
};

bool UserCallers::Unwind(const Sample& sample, Process& process, UserImages& images) {
  return Walk(*this, sample, process, images).Run();
}

}  // namespace op
