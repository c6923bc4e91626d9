// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "libop/base/error.h"
#include "oprofiled/source/perf/channel.h"
#include "oprofiled/source/perf/records.h"
#include "oprofiled/source/sample_source.h"

namespace op {

// Samples this kernel and its processes on every CPU, with perf events. It has no thread.
class PerfSource final : public SampleSource {
 public:
  // Throws Error if an event cannot be opened.
  PerfSource(PerfConfig config, Notify notify);

  std::string_view name() const override { return "perf"; }
  void Start(SampleSink& sink) override;
  void Stop() override;
  void Drain(SampleSink& sink, Drained how) override;
  std::vector<int> WakeupDescriptors() const override;

 private:
  class Dispatcher;
  using Clock = std::chrono::steady_clock;

  struct Cpu {
    std::uint64_t generation = 0;  // changes each time that it comes online
    std::unique_ptr<PerfChannel> processes;
    std::unique_ptr<PerfChannel> samples;
  };

  void OpenCpu(std::uint32_t number, std::uint64_t generation);
  std::vector<PerfChannel*> Channels() const;
  void FollowHotplug(SampleSink& sink);
  void ReadRings(SampleSink& sink);

  PerfConfig config_;
  Notify notify_;
  PerfDecoder decoder_;
  std::map<std::uint32_t, Cpu> cpus_;
  bool sampling_ = false;
  bool processes_missed_ = false;
  Clock::time_point next_hotplug_check_;
  Clock::time_point next_rescan_;
};

}  // namespace op
