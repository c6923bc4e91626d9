// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "libop/events/event.h"
#include "oprofiled/source/sample.h"
#include "oprofiled/source/xenoprof/abi.h"
#include "oprofiled/xen/hypervisor.h"

namespace op {

// Turns xenoprof's entries into samples, which have no task.
class XenoprofDecoder {
 public:
  // The events are by their index in the SourcePlan.
  explicit XenoprofDecoder(const std::map<std::uint32_t, Event>& events);

  // Nothing, and a word to the sink, for a counter that is not in use. The callers are valid until
  // the next call.
  std::optional<Sample> Decode(DomainId domain, std::uint32_t vcpu, const xenoprof::Entry& entry,
                               std::span<const std::uint64_t> callers, SampleSink& sink);

  void NoteOverflow() { has_overflowed_ = true; }
  // Whether any ring has since the last call.
  bool TakeOverflow() { return std::exchange(has_overflowed_, false); }

  void ForgetCounts() { seen_.clear(); }
  // A line for each event that gave nothing since then.
  std::vector<std::string> Warnings() const;

 private:
  struct Counted {
    std::uint32_t index;
    std::string name;
  };

  std::map<std::uint32_t, Counted> events_;  // by counter
  std::set<std::uint32_t> seen_;
  std::vector<CallFrame> callers_;
  bool has_overflowed_ = false;
};

// One domain's rings, mapped into this process.
class MappedRings {
 public:
  using Clock = std::chrono::steady_clock;
  struct Visitor {
    std::function<void(std::uint32_t vcpu, const xenoprof::Entry&,
                       std::span<const std::uint64_t> callers, Clock::time_point taken)>
        on_sample;
    std::function<void(std::uint32_t vcpu, std::uint64_t count)> on_lost;
  };
  enum class Writer { kRunning, kStopped };

  // Throws Error unless there are rings at that place.
  MappedRings(Hypervisor& xen, const xenoprof::Rings& place);

  std::size_t entries_each() const { return rings_.front().bytes.size() / sizeof(xenoprof::Entry); }
  // Xen notes no times, so the entries are spread evenly over the time since the last drain.
  void Drain(const Visitor& visitor, Writer writer);

 private:
  struct Ring {
    std::span<std::byte> bytes;
    std::uint64_t lost;      // its total when last read
    std::uint32_t head = 0;  // the same
    Clock::time_point drained = Clock::now();
  };

  void DrainOne(Ring& ring, std::uint32_t vcpu, const Visitor& visitor, Writer writer);

  std::unique_ptr<std::byte, std::function<void(std::byte*)>> mapping_;
  std::vector<Ring> rings_;
  std::vector<std::uint64_t> callers_;
};

// Drains into a sink. `deliver` gets each sample.
MappedRings::Visitor DecodeInto(SampleSink& sink, DomainId domain, XenoprofDecoder& decoder,
                                std::function<void(const Sample&)> deliver);

}  // namespace op
