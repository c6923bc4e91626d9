// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "oprofiled/source/perf/ring.h"
#include "oprofiled/source/sample.h"

namespace op {

// Turns perf records into calls of a sink. Every method throws Error on a record that is too short.
class PerfDecoder {
 public:
  // The fields that samples must be opened with, and the records about processes.
  static std::uint64_t SampleFields(std::uint32_t callgraph_depth);
  static constexpr std::uint64_t kProcessFields = PERF_SAMPLE_TIME;

  explicit PerfDecoder(std::uint32_t callgraph_depth) : callgraph_depth_(callgraph_depth) {}

  static std::uint64_t TimeOf(const PerfRing::Record& record);
  // The kernel's id for the event that took a sample.
  static std::uint64_t IdOf(const PerfRing::Record& sample);
  static std::uint64_t ThrottledIdOf(const PerfRing::Record& throttle);
  static std::uint64_t LostCountOf(const PerfRing::Record& lost);

  // Its callers are valid until the next call.
  Sample DecodeSample(const PerfRing::Record& record);
  // Ignores other kinds of record.
  static void DecodeProcessRecord(const PerfRing::Record& record, SampleSink& sink);

 private:
  void DecodeCallers(ByteReader& reader, const Sample& sample);

  std::uint32_t callgraph_depth_;
  std::vector<CallFrame> callers_;
};

}  // namespace op
