// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <linux/perf_event.h>

#include <cstdint>

#include "libop/base/bytes.h"
#include "libop/events/event.h"
#include "oprofiled/source/sample.h"

namespace op {

// Samples that perf does not take itself, but carries as the raw data of another event's records.
// That way they come in order with the records about processes, and their losses are counted.
class PerfRelay {
 public:
  // The carrier's place among the events of a channel.
  static constexpr std::uint32_t kIndex = 0xffffffff;

  virtual ~PerfRelay() = default;

  // Attributes with no fields chosen yet. It is opened on every CPU.
  virtual perf_event_attr Carrier() const = 0;
  // Both come before anything is enabled, and may throw Error.
  virtual void OnCarrierOpened(std::uint32_t /*cpu*/, int /*descriptor*/) {}
  virtual void OnEventOpened(std::uint32_t /*index*/, const Event& /*event*/, int /*descriptor*/) {}

  // `seen` is what perf knows of the record: its CPU, task and callers. Throws Error if the payload
  // is too short.
  virtual void OnRecord(const Sample& seen, Bytes payload, SampleSink& sink) = 0;
};

}  // namespace op
