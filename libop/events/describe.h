// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "libop/events/event.h"
#include "libop/format/sample_header.h"

namespace op {

// How a sample file's header names an event, and what a report says of it.

// A header with its version, CPU number, event code, unit mask and count. OProfile's own reports
// take them for this event or for an unknown one, never for another.
SampleHeader HeaderFor(const Event& event, std::string_view cpu_type, FileVersion version);

// The two texts in brackets on a report's "Counted" line. Neither is empty.
struct EventDescription {
  std::string event;
  std::string unit_mask;
};

// `event_name` comes from the sample file's name, as events share codes. It never throws.
EventDescription DescribeEvent(std::string_view cpu_type, std::string_view event_name,
                               std::uint32_t code, std::uint32_t unit_mask);

}  // namespace op
