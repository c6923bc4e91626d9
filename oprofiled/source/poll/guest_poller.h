// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "oprofiled/source/guest_inspection.h"
#include "oprofiled/source/poll/busy_pages.h"
#include "oprofiled/source/poll/read_ahead.h"
#include "oprofiled/xen/hypervisor.h"

namespace op {

// Samples one guest by asking Xen where its vCPUs are.
//
// A poll says where a vCPU is, and Xen's accounting how long it has run. An observation is weighted
// by that time, in periods of the session's timer, and the remainder is carried. So one sample
// means the same time in every domain at any polling rate, and a vCPU that is blocked or kept
// waiting gains none.
class GuestPoller {
 public:
  using Clock = std::chrono::steady_clock;

  // What its observations have cost.
  struct Cost {
    std::chrono::nanoseconds reading_registers{};  // Xen holds the vCPU for part of this
    std::chrono::nanoseconds longest_reading{};
    std::chrono::nanoseconds in_all{};
    std::uint64_t pages = 0;
  };

  GuestPoller(Hypervisor& xen, Guest guest, std::uint32_t event, std::chrono::nanoseconds period,
              InspectionTerms& terms);

  void UseKernel(GuestKernelPtr kernel) { inspection_.inspector().Use(std::move(kernel)); }
  GuestInspection& inspection() { return inspection_; }
  // Where the last poll has found its vCPUs.
  const std::vector<std::uint64_t>& addresses() const { return addresses_; }
  void Poll(const Hypervisor::Domain& state, Clock::time_point now,
            std::vector<GuestFinding>& findings);
  // Reports as lost the time that no observation has taken, and starts afresh.
  void Settle(std::vector<GuestFinding>& findings);
  // The same for a guest that has ended.
  void LoseWhatIsOwed(std::vector<GuestFinding>& findings);
  void ForgetHistory() { history_ = {}; }

  const Guest& guest() const { return guest_; }
  std::uint64_t observations() const { return history_.observations; }
  const Cost& cost() const { return history_.cost; }
  // Why it has given no sample, if it has not.
  std::optional<std::string> ReasonForSilence() const;

 private:
  struct VcpuTime {
    std::optional<std::uint64_t> last;  // nanoseconds, by Xen's account
    std::chrono::nanoseconds owed{};
    bool was_blocked = false;       // at the last poll
    Clock::time_point dated_until;  // its samples so far lie before this
    BusyPages busy_pages;
    Clock::time_point known_until;  // the inspector's expiry at its last observation
    ReadAhead::Frames usual_frames, frames_after_expiry;
  };
  struct History {
    std::uint64_t observations = 0;
    std::chrono::nanoseconds unobserved{};
    int last_failure = 0;
    Cost cost;
  };

  // Adds to what the vCPU is owed. Returns its state if it has run and is not blocked.
  std::optional<Hypervisor::Vcpu> Account(std::uint32_t vcpu);
  void Observe(std::uint32_t vcpu, std::uint32_t cpu, Clock::time_point now,
               std::vector<GuestFinding>& findings);
  void Inspect(std::uint32_t vcpu, std::uint32_t cpu, Clock::time_point now,
               std::vector<GuestFinding>& findings);
  // Both give 0 or an errno value.
  int Look(std::uint32_t vcpu, Clock::time_point now, Capture& capture);
  int TakeCapture(std::uint32_t vcpu, Clock::time_point now, Capture& capture);
  bool HasGoneToSleep(std::uint32_t vcpu, const Capture& capture);
  void Date(Sample& sample, VcpuTime& time) const;
  void LoseBeyond(std::chrono::nanoseconds limit, VcpuTime& time,
                  std::vector<GuestFinding>& findings);

  Hypervisor& xen_;
  Guest guest_;
  DomainId id_ = DomainId::Guest(guest_.id);
  std::uint32_t event_;
  std::chrono::nanoseconds period_;
  Hypervisor::Domain state_;
  std::vector<VcpuTime> vcpus_;
  Clock::time_point last_poll_, poll_before_;
  bool copies_stacks_;
  ReadAhead ahead_{xen_, guest_.id};
  GuestInspection inspection_;
  std::vector<std::uint64_t> addresses_;
  History history_;
};

}  // namespace op
