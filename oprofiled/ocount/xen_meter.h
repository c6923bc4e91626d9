// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <memory>
#include <random>
#include <thread>

#include "oprofiled/ocount/domains.h"
#include "oprofiled/ocount/xen_counters.h"
#include "oprofiled/source/poll/pacer.h"
#include "oprofiled/xen/guest_tracker.h"

namespace op {

// Estimates how long a domain's vCPUs waited for a CPU. Xen tells that only to the domain itself.
//
// There are two ways to get it from polls: the time that they were found waiting, and the time that
// they were found awake less the time that Xen says they ran. The first is sharp for a guest that
// has a CPU whenever it wants one, but counts a guest that the poll itself has displaced. The
// second is sharp for a guest that never sleeps.
class WaitingEstimate {
 public:
  // A poll, which stands for the time since the one before.
  void Add(std::chrono::nanoseconds span, std::uint32_t awake, std::uint32_t waiting);
  Figure Result(std::uint64_t running) const;

 private:
  struct Moments {
    double sum = 0;
    double squares = 0;
  };

  double ErrorOf(const Moments& moments) const;

  Moments spans_, awake_, waiting_;
};

// The clock that a meter goes by. A simulation has its own.
class MeterClock {
 public:
  virtual ~MeterClock() = default;

  virtual std::chrono::steady_clock::time_point Now() { return std::chrono::steady_clock::now(); }
  virtual void Sleep(std::chrono::nanoseconds length) { std::this_thread::sleep_for(length); }
};

// Measures Xen's domains: running time by Xen's account, waiting time by polling, and events by
// `source`, which may be null.
class XenMeter final : public DomainMeter {
 public:
  struct Config {
    GuestList guests;
    bool with_dom0 = false;
    DomainCounters::Config counters;
    std::shared_ptr<MeterClock> clock = std::make_shared<MeterClock>();
    fs::path proc = "/proc";
  };

  // Throws Error if a listed guest does not exist.
  XenMeter(std::unique_ptr<Hypervisor> xen, Config config, std::unique_ptr<XenCounterSource> source,
           const Notify& notify);

  void Start() override;
  std::chrono::nanoseconds Step() override;
  std::vector<int> WakeupDescriptors() const override;
  std::vector<DomainUsage> Take() override;
  std::vector<std::string> Warnings() const override;

 private:
  using Clock = std::chrono::steady_clock;

  struct Watched {
    Guest guest;
    std::optional<std::uint64_t> taken;  // its CPU time at the last Take
    std::uint64_t latest = 0;
    WaitingEstimate waiting;
  };

  void Poll();
  void PollGuest(const Hypervisor::Domain& state, std::chrono::nanoseconds span);
  DomainUsage TakeFrom(Watched& watched);
  DomainUsage TakeFromDom0();

  std::unique_ptr<Hypervisor> xen_;
  Config config_;
  std::optional<DomainCounters> counters_;
  GuestTracker tracker_;
  std::map<std::uint32_t, Watched> watched_;
  std::vector<Watched> ended_;
  std::map<std::uint32_t, std::string> names_;  // of all guests that were reported on
  std::uint64_t dom0_running_ = 0;
  std::uint64_t dom0_waiting_ = 0;
  Clock::time_point last_poll_, next_poll_;
  Pacer pacer_{Rates()};
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace op
