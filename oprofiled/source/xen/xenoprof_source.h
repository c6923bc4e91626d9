// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "libop/events/event.h"
#include "oprofiled/source/sample_source.h"
#include "oprofiled/source/xen/guest_tracker.h"
#include "oprofiled/source/xen/kernel_finder.h"
#include "oprofiled/source/xen/xenoprof_session.h"

namespace op {

struct XenoprofConfig {
  std::map<std::uint32_t, Event> events;  // by index in the SourcePlan
  GuestList guests;
  // On AMD the interrupt comes before Xen has noted where a PVH or HVM guest was.
  bool hvm_addresses_are_stale = false;
  fs::path lock_folder;
};

// Why xenoprof is of no use here, found by counting `cycles` for a moment. Nothing if it delivers.
std::optional<std::string> TryXenoprof(Hypervisor& xen, const fs::path& lock_folder,
                                       const Event& cycles);

// Samples Xen, dom0 and passive guests on Xen's hardware counters, from user space. Samples carry
// no process. Xen is armed only while sampling, so a paused daemon holds nothing but the lock.
class XenoprofSource final : public SampleSource {
 public:
  // Throws Error if a guest does not exist, or Xen will not count the events.
  XenoprofSource(std::unique_ptr<Hypervisor> xen, XenoprofConfig config, Notify notify);

  std::string_view name() const override { return "xenoprof"; }
  void Start(SampleSink& sink) override;
  void Stop() override;
  void Drain(SampleSink& sink, Drained how) override;
  std::vector<int> WakeupDescriptors() const override { return {ticker_.get()}; }
  std::vector<std::string> Status() const override;
  std::vector<std::string> Warnings() const override;

 private:
  using Clock = std::chrono::steady_clock;

  struct Passive {
    Guest guest;
    Hypervisor::Domain state;
    KernelFinder kernel;
    std::uint64_t samples = 0;
    int refusal = 0;  // Xen's reason for not taking it
  };

  void FollowGuests(SampleSink& sink);
  void Arm();
  void DrainRings(SampleSink& sink);
  void Deliver(SampleSink& sink, std::uint32_t domain, std::uint32_t vcpu,
               const xenoprof::Entry& entry);
  void LocateKernel(SampleSink& sink, Passive& passive, const Sample& sample);
  void SetTicker(bool running);

  std::unique_ptr<Hypervisor> xen_;
  XenoprofConfig config_;
  Notify notify_;
  std::vector<xenoprof::Counter> counters_;
  std::map<std::uint32_t, std::uint32_t> event_of_counter_;
  GuestTracker tracker_;
  XenoprofLock lock_;
  UniqueFd ticker_;
  std::map<std::uint32_t, Passive> passives_;
  std::map<std::uint32_t, std::uint64_t> samples_of_event_;
  std::optional<XenoprofSession> session_;
  bool sampling_ = false;
  Clock::time_point next_guest_check_;
};

}  // namespace op
