// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/error.h"
#include "libop/events/event.h"
#include "libop/events/event_spec.h"
#include "libop/events/selection.h"

namespace op {

struct CommonEvent;

// The events that can be asked for on one type of CPU: those of its table, or else of libpfm4, and
// everywhere the common names, raw codes, the software events and TIMER.
class EventCatalog {
 public:
  struct Rules {
    unsigned callgraph_depth = 0;
    bool take_turns = false;  // more events than counters are allowed: the kernel multiplexes them
  };

  // "timer" stands for a machine with no PMU. Throws Error for an unknown type or a damaged table.
  static EventCatalog ForCpuType(std::string_view cpu_type);

  const std::string& cpu_type() const { return cpu_type_; }
  unsigned counters() const { return counters_; }
  const EventTable& table() const { return table_; }
  // Empty for the timer. OProfile's count is too low for samples that copy the stack.
  std::string DefaultEventSpec(bool copies_stacks = false) const;

  // Checks specifications, NAME[:COUNT[:MASK[:KERNEL[:USER]]]] or "default", and gives each event a
  // counter. With no PMU, cycles resolve all the same, so that the timer can stand in. An event
  // keeps the user's spelling, with "_" for a dot, so that a report's event: finds it. Throws
  // Error.
  std::vector<Event> Resolve(const std::vector<std::string>& specs, unsigned callgraph_depth,
                             const Notify& notify) const;
  std::vector<Event> ResolveParsed(const std::vector<EventSpec>& specs, const Rules& rules,
                                   const Notify& notify) const;

  // What a name and a mask stand for, whether or not it can be recorded. Throws Error.
  Selection Lookup(std::string_view name, std::string_view mask) const;

 private:
  EventCatalog() = default;

  std::optional<Selection> Find(std::string_view name, std::string_view mask) const;
  std::optional<Selection> FindCommon(const CommonEvent& common) const;
  Selection LookupWithoutPmu(std::string_view name, std::string_view mask) const;
  Event ResolveOne(const EventSpec& spec, const Rules& rules, const Notify& notify) const;
  std::string StoredName(std::string_view name, const Selection& selection) const;
  PerfEncoding Encode(const Selection& selection) const;
  Event::Listed WhereListed(const Selection& selection) const;
  bool CountsCycles(const Selection& selection) const;

  std::string cpu_type_;
  unsigned counters_ = 0;
  EventTable table_;
  EventTable vendor_table_;  // what all of the vendor's processors have
};

// NAME:COUNT:MASK:KERNEL:USER, which Resolve reads back to the same event.
std::string CanonicalSpec(const Event& event);

}  // namespace op
