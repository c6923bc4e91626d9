// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/recorder.h"

#include <algorithm>

#include <boost/filesystem/operations.hpp>

namespace op {
namespace {

using Drained = SampleSource::Drained;
using Extent = SessionStore::Extent;

// Often enough to find most files and JIT maps while their processes still run.
constexpr std::chrono::milliseconds kDrainInterval(100);
constexpr std::chrono::seconds kFlushInterval(1);
constexpr std::size_t kMaxBatchSize = 1 << 22;

// Samples carry a file's real path, so the filter has to as well.
AttributionRules RulesOf(const Recording& recording) {
  AttributionRules rules{.separate = recording.separate,
                         .callgraph_depth = recording.callgraph_depth,
                         .unwinding = recording.plan.unwinding};
  for (const SourcePlan::Entry& entry : recording.plan.events) {
    rules.event_modes.push_back({entry.event.kernel, entry.event.user});
  }
  if (recording.invitation) rules.own_domain = recording.invitation->guest.id;
  rules.separate.library |= rules.separate.kernel;
  for (const std::string& image : recording.image_filter) {
    boost::system::error_code missing;
    const fs::path real = fs::weakly_canonical(AbsolutePath(image), missing);
    rules.image_filter[image] = image;
    if (!missing) rules.image_filter[real.string()] = image;
  }
  return rules;
}

}  // namespace

Recorder::Recorder(const Recording& recording, const Machine& machine, Sources sources,
                   const Notify& notify)
    : sources_(std::move(sources)),
      attributor_(RulesOf(recording), KernelMap(recording.kernel, "/", notify),
                  recording.plan.sees_xen() ? XenMap(recording.xen_image, "/", notify) : XenMap(),
                  GuestMap(recording.guests, notify),
                  ProcessTable(ProcessTable::Probes::OfThisMachine()), batch_),
      store_(recording.session_dir, DescribeRecording(recording, machine, sources_), notify) {}

void Recorder::Start() {
  if (std::exchange(sampling_, true)) return;
  store_.StartClock();
  next_flush_ = Clock::now() + kFlushInterval;
  try {
    for (const auto& source : sources_) {
      attributor_.BeginDrain(source->name());
      source->Start(attributor_);
    }
  } catch (const Error&) {
    Stop();
    throw;
  }
}

std::vector<std::string> Recorder::Stop() {
  std::vector<std::string> warnings;
  if (std::exchange(sampling_, false)) {
    for (const auto& source : sources_) source->Stop();
    Drain(Drained::kRoutinely);  // what is still buffered may be cause for a warning
    for (const auto& source : sources_) {
      std::ranges::move(source->Warnings(), std::back_inserter(warnings));
    }
    std::ranges::move(attributor_.guests().Notes(), std::back_inserter(warnings));
    for (const std::string& image : attributor_.unmatched_filters()) {
      warnings.push_back("No sample matched --image=" + image +
                         ", which must be a file's path or a module's name.");
    }
  }
  if (const std::optional<Error> failure = Flush()) warnings.push_back(failure->Describe());
  return warnings;
}

std::vector<int> Recorder::WakeupDescriptors() const {
  std::vector<int> descriptors;
  for (const auto& source : sources_) {
    std::ranges::copy(source->WakeupDescriptors(), std::back_inserter(descriptors));
  }
  return descriptors;
}

std::chrono::milliseconds Recorder::TimeToNextStep() const {
  if (!sampling_) return kFlushInterval;
  const auto to_flush = std::chrono::ceil<std::chrono::milliseconds>(next_flush_ - Clock::now());
  return std::clamp<std::chrono::milliseconds>(to_flush, {}, kDrainInterval);
}

bool Recorder::Step() {
  if (!sampling_) return false;
  Drain(Drained::kRoutinely);
  if (Clock::now() < next_flush_ && batch_.size() < kMaxBatchSize) return false;
  Write(Extent::kRoutine);
  return true;
}

void Recorder::Drain(Drained how) {
  for (const auto& source : sources_) {
    attributor_.BeginDrain(source->name());
    try {
      source->Drain(attributor_, how);
    } catch (const Error&) {
      attributor_.OnIncident("source-failed", kHost);
      // Once it is stopped, what has been gathered must still be written.
      if (sampling_) throw;
    }
  }
  if (how == Drained::kForGood) {
    attributor_.ReleaseHeldSamples();
    attributor_.guests().ForgetDeparted();
  }
  for (const std::uint32_t pid : attributor_.TakeJitProcesses()) store_.WatchJitMap(pid);
}

std::optional<Error> Recorder::Flush() {
  Drain(Drained::kRoutinely);
  attributor_.ReleaseHeldSamples();
  return Write(Extent::kComplete);
}

std::optional<Error> Recorder::Write(Extent extent) {
  attributor_.Sweep();
  std::optional<Error> failure = store_.Write(batch_, attributor_.stats(), extent);
  next_flush_ = Clock::now() + kFlushInterval;
  return failure;
}

void Recorder::Reset() {
  Drain(Drained::kForGood);
  store_.Reset();
  batch_.Clear();
  attributor_.ClearStats();
}

bool Recorder::Save(const std::string& name) {
  Drain(Drained::kForGood);
  if (store_.is_open() || batch_.size() != 0) Write(Extent::kComplete);
  const bool saved = store_.Save(name);
  attributor_.ClearStats();
  return saved;
}

std::vector<std::string> Recorder::Status() const {
  std::vector<std::string> lines;
  for (const auto& source : sources_)
    std::ranges::move(source->Status(), std::back_inserter(lines));
  std::ranges::move(attributor_.guests().Notes(), std::back_inserter(lines));
  return lines;
}

}  // namespace op
