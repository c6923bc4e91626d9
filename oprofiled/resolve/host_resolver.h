// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <list>
#include <set>

#include "oprofiled/resolve/bucket_cache.h"
#include "oprofiled/resolve/guest_map.h"
#include "oprofiled/resolve/intake.h"
#include "oprofiled/resolve/user_callers.h"
#include "oprofiled/source/owned_sample.h"

namespace op {

// Makes rows of the host's samples. One in a file that is still being looked for is held back.
class HostResolver {
 public:
  using Clock = std::chrono::steady_clock;

  // After this long, a file system is taken to hang.
  static constexpr std::chrono::seconds kPatience{10};

  HostResolver(Intake& intake, KernelMap kernel, const XenMap& xen, GuestMap& guests,
               ProcessTable processes);

  void BeginDrain();
  void Add(const Sample& sample);
  // For changing them: what was remembered of samples so far no longer holds.
  ProcessTable& processes() {
    cache_.Forget();
    return processes_;
  }
  // Forgets the processes that have ended. The sources must be drained between two calls.
  void Sweep();
  Clock::time_point last_sweep() const { return last_sweep_; }

  // Stores the held samples whose files have been found, or have been awaited for `patience`.
  // Returns since when the oldest of the others is held.
  std::optional<Clock::time_point> ReleaseHeld(Clock::duration patience);

  const std::set<std::string>& unmatched_filters() const { return unmatched_filters_; }
  // The processes that have run anonymous code since the last call.
  std::set<std::uint32_t> TakeJitProcesses() { return std::exchange(jit_processes_, {}); }

 private:
  struct Held {
    std::size_t size() const {
      return sizeof *this + space_size +
             (sample.thread ? sizeof(ThreadState) + sample.thread->stack.size() : 0) +
             sample.callers.size() * sizeof(CallFrame);
    }

    std::string_view source;
    OwnedSample sample;
    Process process;  // as it was then
    Clock::time_point since;
    std::shared_ptr<FileLookup> awaited;
    std::size_t space_size;  // unless that is shared with an earlier one
  };
  // What Trace has found beside the places.
  struct Findings {
    Layer layer = Layer::kApps;
    bool is_wanted = true;
    bool has_stray_caller = false;
    std::optional<bool> is_whole;  // if it was unwound from a copy
  };

  Findings Trace(const Sample& sample, Process* process);
  Place Locate(std::uint32_t pid, Process* process, const CallFrame& frame, Layer& layer);
  bool IsWanted(const Place& place);
  void Hold(const Sample& sample, const Process& process);
  Clock::time_point OverdueBefore(Clock::duration patience) const;
  void Store(const Sample& sample, std::string_view source, const Process* process,
             const Findings& findings);
  Row RowOf(const Sample& sample, const Process* process, Layer layer);

  Intake& intake_;
  const ResolveRules& rules_;
  KernelMap kernel_;
  const XenMap& xen_;
  XenMap::Rows xen_rows_;
  ImagePtr apps_;  // for samples that name no process
  GuestMap& guests_;
  ProcessTable processes_;
  UserImages images_;
  UserCallers user_callers_;
  BucketCache cache_;
  std::vector<Place> places_;  // of the sample in hand, and then of its callers
  std::list<Held> held_;       // oldest first
  std::size_t held_bytes_ = 0;
  Clock::time_point last_sweep_ = Clock::now();
  std::set<std::string> unmatched_filters_;
  std::set<std::uint32_t> jit_processes_;
};

}  // namespace op
