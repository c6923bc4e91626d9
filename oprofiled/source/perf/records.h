// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "libop/unwind/thread_state.h"
#include "oprofiled/source/perf/ring.h"
#include "oprofiled/source/sample.h"

namespace op {

// Turns perf records into calls of a sink. Every method throws Error on a record that is too short.
class PerfDecoder {
 public:
  // The fields that samples must be opened with, and the records about processes.
  static std::uint64_t SampleFields(std::uint32_t callgraph_depth);
  static constexpr std::uint64_t kProcessFields = PERF_SAMPLE_TIME;

  static constexpr std::uint32_t kStackCopySize = 16 << 10;
  // Adds the registers and the top of the stack in user mode. Only for x86-64.
  static void AskForStack(perf_event_attr& attributes);

  explicit PerfDecoder(std::uint32_t callgraph_depth, bool has_stacks = false);

  static std::uint64_t TimeOf(const PerfRing::Record& record);
  // The kernel's id for the event that took a sample.
  static std::uint64_t IdOf(const PerfRing::Record& sample);
  static std::uint32_t PidOf(const PerfRing::Record& sample);
  // Of the record at the start of a pause, or at its end.
  struct Throttle {
    std::uint64_t time, id;
    std::uint64_t stream;  // tells apart the events that children have inherited
  };
  static Throttle ThrottleOf(const PerfRing::Record& record);
  static std::uint64_t LostCountOf(const PerfRing::Record& lost);

  // Its callers and its state are valid until the next call.
  Sample DecodeSample(const PerfRing::Record& record);
  // Ignores other kinds of record. Unless build IDs were asked for, the mark for one is another
  // listener's.
  static void DecodeProcessRecord(const PerfRing::Record& record, SampleSink& sink,
                                  bool has_build_ids = true);

 private:
  void DecodeCallers(ByteReader& reader, const Sample& sample);

  bool DecodeUserState(ByteReader& reader);

  std::uint32_t callgraph_depth_;
  bool has_stacks_;
  std::chrono::nanoseconds clock_offset_;
  ThreadState user_state_;
  std::vector<CallFrame> callers_;
};

}  // namespace op
