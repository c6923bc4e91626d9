// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "libop/session/oprofilefs.h"
#include "libop/session/settings.h"
#include "oprofiled/attribute/guest_map.h"
#include "oprofiled/attribute/kernel_map.h"
#include "oprofiled/attribute/processes.h"
#include "oprofiled/attribute/shortcuts.h"
#include "oprofiled/attribute/unwinder.h"
#include "oprofiled/attribute/user_images.h"
#include "oprofiled/source/sample.h"
#include "oprofiled/store/batch.h"

namespace op {

struct AttributionRules {
  struct Modes {
    bool kernel = true;
    bool user = true;
  };

  std::vector<Modes> event_modes;  // not every source can leave out a mode by itself
  Separation separate;
  // The names of the host's images to keep, and how the user wrote each. Empty for all.
  std::map<std::string, std::string> image_filter;
  std::uint32_t callgraph_depth = 0;
  Unwinding unwinding = Unwinding::kFramePointers;
  std::uint32_t own_domain = 0;  // names the row of samples that have no process
};

// Turns each sample into an application, an image and an offset, and adds it to the batch, or to
// the batch's account of why not.
class Attributor final : public SampleSink {
 public:
  Attributor(AttributionRules rules, KernelMap kernel, XenMap xen, GuestMap guests,
             ProcessTable processes, Batch& batch);

  // What follows comes from `source`. Due after the batch was emptied, as pointers into it are
  // kept.
  void BeginDrain(std::string_view source);
  // Before each flush: enters every guest in the ledger, and forgets what has ended.
  void Sweep();

  // Before a flush that must be complete: stops waiting for guests' kernels to be read.
  void ReleaseHeldSamples();

  GuestMap& guests() { return guests_; }
  const GuestMap& guests() const { return guests_; }
  const DriverStats& stats() const { return stats_; }
  void ClearStats();
  const std::set<std::string>& unmatched_filters() const { return unmatched_filters_; }
  // The processes that have run anonymous code since the last call.
  std::set<std::uint32_t> TakeJitProcesses() { return std::exchange(jit_processes_, {}); }

  void OnSample(const Sample& sample) override;
  void OnLoss(const Loss& loss) override;
  void OnIncident(std::string_view what, std::uint32_t domain) override;
  void OnGap(std::chrono::milliseconds length) override;
  void OnThrottled(std::chrono::milliseconds length) override;
  void OnProcesses(std::vector<RunningProcess>&& processes) override;
  void OnMapping(std::uint32_t pid, MappedCode&& code) override;
  void OnFork(std::uint32_t parent, std::uint32_t child) override;
  void OnExec(std::uint32_t pid) override;
  void OnCommand(std::uint32_t pid, std::string_view command) override;
  void OnThreadExit(std::uint32_t pid) override;
  void OnGuest(const Guest& guest) override;
  void OnGuestKernelRead(std::uint32_t domain, const GuestKernelPtr& kernel) override;
  void OnGuestGone(std::uint32_t domain) override;

 private:
  struct Frame {
    Location location;
    const Image* application = nullptr;
    Layer layer = Layer::kApps;
  };

  Batch::Tally& TallyFor(std::uint32_t domain);
  DriverStats::Cpu& StatsOf(std::uint32_t cpu);
  void Count(const Sample& sample);
  void Release(GuestMap::Entry& guest);
  void AddToGuestTree(const Sample& sample, GuestMap::Entry& guest, const Location& row,
                      Batch::Series series);
  void AddGuestSample(const Sample& sample, Batch::Series series);
  void AddHostSample(const Sample& sample, Batch::Series series);
  std::uint32_t HostTaskOf(const Sample& sample);
  void AddArcs(const Sample& sample, Process* process, const Batch::Series& series);
  void AddArc(Batch::Series series, const Image* application, const Location& caller,
              std::uint32_t weight);
  Frame Locate(std::uint32_t pid, Process* process, const CallFrame& frame);
  bool IsWanted(const Frame& frame);

  AttributionRules rules_;
  KernelMap kernel_;
  XenMap xen_;
  XenMap::Rows host_xen_;
  ImagePtr host_apps_;  // for samples that name no process
  GuestMap guests_;
  ProcessTable processes_;
  UserImages user_images_;
  Batch& batch_;
  std::string_view source_;
  Batch::Tally* host_tally_ = nullptr;  // valid during one drain
  DriverStats stats_;
  std::set<std::string> unmatched_filters_;
  std::set<std::uint32_t> jit_processes_;
  std::vector<Location> stack_;
  Unwinder unwinder_;
  Shortcuts shortcuts_;
  std::vector<DriverStats::Cpu*> cpu_stats_;  // by number, for speed
};

}  // namespace op
