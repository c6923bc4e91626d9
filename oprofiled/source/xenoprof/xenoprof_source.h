// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "oprofiled/source/xenoprof/session.h"
#include "oprofiled/xen/counter_source.h"
#include "oprofiled/xen/passive_guests.h"

namespace op {

struct XenoprofConfig {
  std::map<std::uint32_t, Event> events;  // by index in the SourcePlan
  std::uint32_t callgraph_depth = 0;
  GuestList guests;
  // On AMD the interrupt comes before Xen has noted where a PVH or HVM guest was.
  bool hvm_addresses_are_stale = false;
  fs::path claim_folder;
  bool reads_kernels = true;
};

// dom0's side of xenoprof: samples Xen, dom0 and passive guests on Xen's hardware counters. Xen is
// armed only while sampling, so a paused daemon holds nothing but the claim.
class XenoprofSource final : public XenCounterSource {
 public:
  // `active` may be null. Throws Error if a guest does not exist, or Xen will not count the events.
  XenoprofSource(std::shared_ptr<Hypervisor> xen, std::unique_ptr<OwnRings> own,
                 std::unique_ptr<ActiveDomains> active, const XenoprofConfig& config,
                 const Notify& notify);

  std::string_view name() const override { return "xenoprof"; }
  void Start(SampleSink& sink) override;
  void Stop() override;
  void Drain(SampleSink& sink, Drained how) override;
  void Pause(SampleSink& sink) override { Disarm(sink); }
  void Resume(const Pace& pace, SampleSink& sink) override;
  std::vector<int> WakeupDescriptors() const override { return own_->WakeupDescriptors(); }
  std::vector<std::string> Status() const override;
  std::vector<std::string> Warnings() const override;

 private:
  void Arm(SampleSink& sink);
  void Disarm(SampleSink& sink);
  void ReportGap(SampleSink& sink);
  void DrainRings(SampleSink& sink, Drained how);

  std::shared_ptr<Hypervisor> xen_;
  XenClaim claim_;
  std::unique_ptr<OwnRings> own_;
  std::unique_ptr<ActiveDomains> active_;
  std::map<std::uint32_t, Event> events_;
  XenoprofSession::Setup setup_;
  PassiveGuests guests_;
  std::optional<XenoprofSession> session_;
  bool sampling_ = false;
  std::optional<PassiveGuests::Clock::time_point> gap_start_;  // while sampling, but not armed
  std::string failure_;                                        // why it could not be armed again
};

}  // namespace op
