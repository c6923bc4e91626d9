// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <vector>

#include "libop/events/event.h"
#include "libop/session/settings.h"
#include "oprofiled/source/perf/perf_event.h"
#include "oprofiled/source/perf/perf_filter.h"

namespace op {

class PerfRelay;

struct PerfConfig {
  struct IndexedEvent {
    std::uint32_t index;  // in the SourcePlan
    Event event;
  };

  std::vector<IndexedEvent> events;
  std::uint32_t timer_hz = 0;
  std::uint32_t callgraph_depth = 0;
  bool copies_stacks = false;  // never with a relay
  BufferSizes buffers;
  PerfTarget target;
  PerfRelay* relay = nullptr;  // only for all that runs on a CPU
  PerfFilter* filter = nullptr;
  std::vector<Tracepoint> tracepoints;  // for the filter, on every CPU
};

}  // namespace op
