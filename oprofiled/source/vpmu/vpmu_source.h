// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "oprofiled/source/perf/perf_config.h"
#include "oprofiled/source/perf/relay.h"
#include "oprofiled/source/vpmu/vpmu_mode.h"
#include "oprofiled/xen/counter_source.h"
#include "oprofiled/xen/passive_guests.h"
#include "oprofiled/xen/pmu_tagger.h"

namespace op {

struct VpmuConfig {
  PerfConfig perf;  // Xen's hardware events, and any others that dom0 samples
  GuestList guests;
  // On AMD, every interrupt of a PVH or HVM guest is taken here in Xen, and names no guest.
  bool hvm_addresses_are_stale = false;
  std::optional<std::uint64_t> hvm_exit_address;
  double cpu_mhz = 0;
  fs::path claim_folder;
  fs::path mode_file;
  bool reads_kernels = true;
};

// Samples Xen, dom0 with its processes, and guests, on the counters that Xen's vPMU lends to dom0.
class VpmuSource final : public XenCounterSource, private PerfRelay {
 public:
  struct Parts {
    std::unique_ptr<Hypervisor> xen;
    std::unique_ptr<PmuTagger> tagger;  // null if no CPU is to be sampled
    std::function<std::unique_ptr<SampleSource>(PerfConfig)> open_perf;
  };

  // Throws Error that names the precondition that fails.
  VpmuSource(Parts parts, VpmuConfig config, const Notify& notify);

  std::string_view name() const override { return "vpmu"; }
  void Start(SampleSink& sink) override;
  void Stop() override;
  void Drain(SampleSink& sink, Drained how) override;
  void Pause(SampleSink& sink) override;
  void Resume(const Pace& pace, SampleSink& sink) override;
  std::vector<CpuCount> ReadCounts() const override { return perf_->ReadCounts(); }
  std::vector<int> WakeupDescriptors() const override { return perf_->WakeupDescriptors(); }
  std::vector<std::string> Status() const override;
  std::vector<std::string> Warnings() const override;

 private:
  perf_event_attr Carrier() const override;
  void OnCarrierOpened(std::uint32_t cpu, int descriptor) override;
  void OnEventOpened(std::uint32_t index, const Event& event, int descriptor) override;
  void OnRecord(const Sample& seen, Bytes payload, SampleSink& sink) override;

  void OpenPerf();
  void FollowGuests(SampleSink& sink);
  std::string CoverageOf(const PassiveGuests::Passive& passive) const;

  std::unique_ptr<Hypervisor> xen_;
  std::unique_ptr<PmuTagger> tagger_;
  std::function<std::unique_ptr<SampleSource>(PerfConfig)> open_perf_;
  VpmuConfig config_;
  PassiveGuests guests_;
  std::optional<VpmuMode> mode_;  // restored after the counters are closed
  std::unique_ptr<SampleSource> perf_;
  bool sampling_ = false;
  std::chrono::steady_clock::time_point paused_;
  double real_mhz_ = 0;  // over the last stretch of sampling
  bool was_unpinned_ = false;
  std::uint64_t unnamed_samples_ = 0;
};

}  // namespace op
