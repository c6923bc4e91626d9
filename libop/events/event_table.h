// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/files.h"

namespace op {

// Bits of Intel's event-select register. AMD's has all but kAnyThread in the same places.
struct EventSelect {
  static constexpr std::uint32_t kEdge = 1U << 18, kAnyThread = 1U << 21, kInvert = 1U << 23,
                                 kThreshold = 0xffU << 24;
  static constexpr std::uint32_t kModifiers = kEdge | kAnyThread | kInvert | kThreshold;
};

// One variant of an event.
struct UnitMask {
  std::uint32_t value = 0;
  std::string name;  // may be empty
  std::string description;
  std::uint32_t modifiers = 0;  // of EventSelect
  bool precise = false;
  // The rest is beyond OProfile's format: see docs/events.md.
  std::uint64_t msr = 0;           // for the extra register of offcore and latency events
  std::uint32_t counters = 0;      // if not 0, replaces the event's
  std::uint32_t period = 0;        // likewise
  std::uint32_t former_value = 0;  // if not 0, what OProfile had by mistake
  bool unknown_to_oprofile = false;

  // As in sample files. Like OProfile 1.x, it holds the modifiers too, if there are any.
  std::uint32_t Number() const;
};

struct MaskSet {
  enum class Type : std::uint8_t { kMandatory, kExclusive, kBitmask };

  Type type = Type::kMandatory;
  std::uint32_t default_value = 0;
  std::string default_name;  // if not empty, it overrides default_value
  std::vector<UnitMask> masks = {{.description = "No unit mask"}};

  // Whether there is nothing to choose or to show.
  bool IsTrivial() const {
    return masks.size() == 1 && masks[0].Number() == 0 && masks[0].name.empty();
  }
};

struct TableEvent {
  std::string name;  // several entries may have the same
  std::string description;
  std::uint32_t perf_type = PERF_TYPE_RAW;
  std::uint32_t code = 0;
  std::uint32_t counters = 0;  // a bit for each that can count it; 0 for all
  std::uint32_t minimum = 1;
  std::uint32_t period = 0;  // the count for those who give none; 0 if the table has no advice
  std::string extension;     // "ibs_op": a facility other than the counters
  MaskSet masks;
};

using EventTable = std::vector<TableEvent>;

bool HasEventTable(const fs::path& root, std::string_view cpu_type);
// Reads ROOT/CPU_TYPE/events and unit_masks. Throws Error, naming the file and the line.
EventTable ReadEventTable(const fs::path& root, std::string_view cpu_type);

}  // namespace op
