// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <set>

#include "oprofiled/ocount/domains.h"
#include "oprofiled/source/kvm/vmm.h"
#include "oprofiled/source/perf/counters.h"

namespace op {

// Measures KVM guests exactly. A vCPU is a thread: the scheduler accounts for its running and its
// waiting, and perf counts its events. Hardware events are counted only while it is in the guest.
class KvmMeter final : public DomainMeter {
 public:
  // Throws Error if a listed guest does not exist, or an event cannot be opened.
  KvmMeter(GuestList guests, std::vector<Event> events, Notify notify, fs::path proc = "/proc");

  std::chrono::nanoseconds Step() override;
  std::vector<DomainUsage> Take() override;
  std::vector<std::string> Warnings() const override;

 private:
  using Clock = std::chrono::steady_clock;

  struct Times {
    std::uint64_t running = 0;
    std::uint64_t waiting = 0;
  };
  struct Vcpu {
    Times taken;  // up to the last Take
    Times latest;
    std::optional<PerfCounters> counters;
    std::vector<PerfReading> counts_taken;
    bool has_ended = false;
  };
  struct Watched {
    Guest guest;
    std::map<std::uint32_t, Vcpu> vcpus;  // by thread
    std::set<std::uint32_t> threads;      // all that it had at the last look
    std::set<std::uint32_t> others;       // found to be no vCPU, at a look that was not their first
  };

  static std::optional<Times> ReadTimes(const fs::path& thread);
  void Follow(bool is_start);
  void FindVcpus(Watched& watched, bool is_start);
  void AddVcpu(Watched& watched, std::uint32_t tid, bool is_start);
  void ReadVcpus(Watched& watched) const;
  DomainUsage TakeFrom(Watched& watched);

  std::vector<Event> events_;
  Notify notify_;
  VmmTracker tracker_;
  std::map<std::uint32_t, Watched> watched_;
  std::vector<DomainUsage> ended_;
  std::vector<PerfReading> totals_;
  Clock::time_point next_look_;
};

}  // namespace op
