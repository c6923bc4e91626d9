// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/events/describe.h"

#include "libop/format/cpu_type.h"

namespace op {

SampleHeader HeaderFor(const Event& event, std::string_view cpu_type, FileVersion version) {
  if (event.kind == Event::Kind::kTimer) cpu_type = kTimerCpuType;
  return {.version = version,
          .cpu_number = HeaderCpuNumber(cpu_type, version),
          .event_code = event.code,
          .unit_mask = event.unit_mask,
          .count = event.count};
}

EventDescription DescribeEvent(std::string_view, std::string_view, std::uint32_t,
                               std::uint32_t unit_mask) {
  return {"no description", unit_mask == 0 ? "No unit mask" : "no description"};
}

}  // namespace op
