// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "oprofiled/guest/roster.h"
#include "oprofiled/xen/guest_tracker.h"

namespace op {

// The listed guests, for a source on Xen's counters: who they are, and how much each has given.
class PassiveGuests {
 public:
  using Clock = std::chrono::steady_clock;

  struct Passive {
    Guest guest;
    Hypervisor::Domain state;
    std::uint64_t cpu_time_at_start = 0;
    std::map<std::uint32_t, std::uint64_t> samples;  // by event, since then
    std::string refusal;                             // why the source cannot take it

    std::string Title() const;
    std::uint64_t TotalSamples() const;
  };

  // Throws Error if the list names a guest that does not exist.
  PassiveGuests(Hypervisor& xen, const GuestList& list, bool hvm_addresses_are_stale,
                bool reads_kernels, const Notify& notify);

  // Whether it is time to call Follow again.
  bool IsDue() const { return Clock::now() >= next_check_; }
  // `before_change` is the last chance for samples of those that have gone. Throws Error.
  void Follow(SampleSink& sink, const std::function<void()>& before_change);
  // Brings `state` up to date, and leaves all else to the next Follow.
  void ReadStates();
  // To be called before each round of samples.
  void PassOnKernels(SampleSink& sink) { roster_.PassOnKernels(sink); }
  // Hands the sink a sample of any guest.
  void Deliver(Sample sample, SampleSink& sink);

  // Counts from zero.
  void Restart();
  // Waits for the kernels that are being read.
  void Finish() { roster_.AwaitKernels(); }

  std::map<std::uint32_t, Passive>& all() { return roster_.all(); }
  const std::map<std::uint32_t, Passive>& all() const { return roster_.all(); }
  // A line for each guest that gave nothing.
  std::vector<std::string> Warnings() const;

 private:
  Hypervisor& xen_;
  bool hvm_addresses_are_stale_;
  bool reads_kernels_;
  GuestTracker tracker_;
  Roster<Passive> roster_;
  Clock::time_point next_check_;
};

}  // namespace op
