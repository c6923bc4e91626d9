// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "libop/base/error.h"
#include "libop/events/event.h"

namespace op {

// The events that can be asked for on one type of CPU.
class EventCatalog {
 public:
  // "timer" stands for a machine with no PMU. Throws Error for an unknown type or a damaged table.
  static EventCatalog ForCpuType(std::string_view cpu_type);

  const std::string& cpu_type() const { return cpu_type_; }
  unsigned counters() const { return counters_; }
  // Empty for the timer.
  std::string DefaultEventSpec() const;

  // Checks specifications, NAME[:COUNT[:MASK[:KERNEL[:USER]]]] or "default", and gives each event a
  // counter. With no PMU, cycles resolve all the same, so that the timer can stand in. Throws
  // Error.
  std::vector<Event> Resolve(const std::vector<std::string>& specs, unsigned callgraph_depth,
                             const Notify& notify) const;

 private:
  std::string cpu_type_;
  unsigned counters_ = 0;
};

// NAME:COUNT:MASK:KERNEL:USER, which Resolve reads back to the same event.
std::string CanonicalSpec(const Event& event);

}  // namespace op
