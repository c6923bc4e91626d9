// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/events/event_table.h"

namespace op {

// An entry of a table, with one of its unit masks or a union of them.
struct Selection {
  TableEvent event;
  UnitMask mask;
  bool mask_is_named = false;  // the user or the table's default gave a name, not a number
  std::optional<std::uint64_t> raw_config;  // of an event that is given by its code, from no table
};

// `name` is EVENT or EVENT.MASK in any spelling, and `mask` a number, a name or empty. A mask's
// name with "_pebs" added selects its precise form. Nothing if the table has no such event. Throws
// Error if it has, but not with that mask.
std::optional<Selection> Select(const EventTable& table, std::string_view name,
                                std::string_view mask);

// The same, but nothing for a mask that the event lacks.
std::optional<Selection> TrySelect(const EventTable& table, std::string_view name,
                                   std::string_view mask);

// Every EVENT and EVENT.MASK.
std::vector<std::string> NamesIn(const EventTable& table);

}  // namespace op
