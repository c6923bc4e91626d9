// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <memory>
#include <random>
#include <set>

#include "oprofiled/ocount_domains.h"
#include "oprofiled/recording.h"
#include "oprofiled/source/xen/guest_tracker.h"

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

// Turns samples into counts: each stands for its event's period.
class SampleCounts final : public SampleSink {
 public:
  // If `xen_is_apart`, the source cannot say for which domain Xen was working.
  SampleCounts(std::vector<Event> events, bool xen_is_apart)
      : events_(std::move(events)), xen_is_apart_(xen_is_apart) {}

  // Since the last Clear. dom0 has id 0 and no UUID.
  std::vector<std::optional<Figure>> Of(std::uint32_t id, const std::string& uuid) const;
  void Clear();
  const std::map<std::string, std::uint64_t>& incidents() const { return incidents_; }

  void OnSample(const Sample& sample) override;
  void OnLoss(const Loss& loss) override;
  void OnIncident(std::string_view what, std::uint32_t domain) override;
  void OnGuest(const Guest& guest) override;
  void OnGuestGone(std::uint32_t domain) override { uuids_.erase(domain); }

 private:
  using Key = std::pair<std::uint32_t, std::string>;
  struct Tally {
    std::map<std::uint32_t, std::uint64_t> samples;  // by event
    std::uint64_t received = 0;
    std::uint64_t lost = 0;
    bool is_refused = false;
  };

  Tally* Find(std::uint32_t domain);

  std::vector<Event> events_;
  bool xen_is_apart_;
  std::map<std::uint32_t, std::string> uuids_;  // of the guests that are sampled now
  std::map<Key, Tally> tallies_ = {{Key(), Tally()}};
  std::map<std::string, std::uint64_t> incidents_;
};

// Measures Xen's domains: running time by Xen's account, waiting time by polling, and events by
// the samples of `sources`, which may be none.
class XenMeter final : public DomainMeter {
 public:
  struct Config {
    GuestList guests;
    bool with_dom0 = false;
    std::vector<Event> events;
    // Under vpmu, the clock rate. Its counters stand still for a time after each sample.
    std::optional<double> vpmu_mhz;
    fs::path proc = "/proc";
  };

  // Throws Error if a listed guest does not exist.
  XenMeter(std::unique_ptr<Hypervisor> xen, Config config, Sources sources, const Notify& notify);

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

  void Drain();
  void Poll();
  void PollGuest(const Hypervisor::Domain& state, std::chrono::nanoseconds span);
  void AllowForStalls(DomainUsage& usage, double mhz) const;
  DomainUsage TakeFrom(Watched& watched) const;
  DomainUsage TakeFromDom0();

  std::unique_ptr<Hypervisor> xen_;
  Config config_;
  Sources sources_;
  SampleCounts counts_;
  GuestTracker tracker_;
  std::map<std::uint32_t, Watched> watched_;
  std::vector<Watched> ended_;
  std::uint64_t dom0_running_ = 0;
  std::uint64_t dom0_waiting_ = 0;
  Clock::time_point last_poll_, next_poll_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace op
