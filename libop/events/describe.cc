// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/events/describe.h"

#include <algorithm>

#include "libop/events/catalog.h"
#include "libop/events/cpu_identity.h"
#include "libop/format/cpu_type.h"

namespace op {
namespace {

// Added to a code, it gives one that none of OProfile's tables has.
constexpr std::uint32_t kForeignCode = 0x7f000000;

bool OldReaderKnows(const Event& event, std::string_view cpu_type, const CpuType* header_type) {
  if (header_type == nullptr || event.listed == Event::Listed::kNowhere) return false;
  // OProfile's one Skylake table serves i386/skylake_server too.
  return event.listed == Event::Listed::kForVendor || cpu_type.starts_with(header_type->name);
}

std::optional<Selection> TryLookup(const EventCatalog& catalog, std::string_view name,
                                   std::string_view mask) {
  try {
    return catalog.Lookup(name, mask);
  } catch (const Error&) {
    return std::nullopt;
  }
}

EventDescription Describe(const EventCatalog& catalog, std::string_view name, std::uint32_t code,
                          std::uint32_t unit_mask, EventDescription description) {
  std::optional<Selection> found = TryLookup(catalog, name, std::to_string(unit_mask));
  // A 0 that the table does not list has selected the default mask, which is not what was counted.
  if (found && (unit_mask != 0 || found->mask.value == 0)) {
    description.unit_mask = found->mask.description;
  }
  if (!found) found = TryLookup(catalog, name, "");
  const auto same_code = std::ranges::find(catalog.table(), code, &TableEvent::code);
  if (!found && same_code != catalog.table().end()) found = Selection{*same_code};
  if (found && !found->event.description.empty()) description.event = found->event.description;
  return description;
}

}  // namespace

SampleHeader HeaderFor(const Event& event, std::string_view cpu_type, FileVersion version) {
  if (event.kind == Event::Kind::kTimer) {
    return {.version = version, .cpu_number = HeaderCpuNumber(kTimerCpuType, version)};
  }
  // Under the timer's number, a software event would be shown as time.
  const std::string processor =
      cpu_type == kTimerCpuType ? CpuTypeOf(ReadCpuIdentity()) : std::string(cpu_type);
  const std::uint32_t number = HeaderCpuNumber(processor, version);
  const bool is_known = OldReaderKnows(event, processor, FindCpuType(version, number));
  return {.version = version,
          .cpu_number = number,
          .event_code = is_known ? event.code : kForeignCode | (event.code & 0xffffff),
          .unit_mask = event.unit_mask,
          .count = event.count};
}

EventDescription DescribeEvent(std::string_view cpu_type, std::string_view event_name,
                               std::uint32_t code, std::uint32_t unit_mask) {
  EventDescription unknown{"no description", unit_mask == 0 ? "No unit mask" : "multiple flags"};
  try {
    const bool has_table = FindCpuType(cpu_type) != nullptr && cpu_type != kTimerCpuType;
    return Describe(EventCatalog::ForCpuType(has_table ? cpu_type : kGenericCpuType), event_name,
                    code, unit_mask, unknown);
  } catch (const Error&) {
    return unknown;  // a damaged table must not cost the report
  }
}

}  // namespace op
