// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/events/selection.h"

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/events/event_spec.h"

namespace op {
namespace {

constexpr std::string_view kPreciseSuffix = "_pebs";

UnitMask Precise(UnitMask mask) {
  if (!mask.precise) {
    mask.precise = true;
    mask.name += kPreciseSuffix;
    mask.description += ", precise";
  }
  return mask;
}

std::optional<UnitMask> MaskNamed(const MaskSet& set, std::string_view name) {
  const std::string wanted = FoldEventName(name);
  for (const UnitMask& mask : set.masks) {
    if (!mask.name.empty() && FoldEventName(mask.name) == wanted) return mask;
  }
  for (const UnitMask& mask : set.masks) {
    if (FoldEventName(mask.name).append(kPreciseSuffix) == wanted) return Precise(mask);
  }
  return std::nullopt;
}

// A number stands for the first mask that is stored under it, else for the first with that value.
// Masks with an extra register differ only by name: hundreds of them share one value.
std::optional<UnitMask> MaskNumbered(const MaskSet& set, std::uint32_t number) {
  const auto has_number = [&](const UnitMask& mask) {
    return mask.msr == 0 || set.masks.size() == 1;
  };
  std::optional<UnitMask> same_value;
  for (const UnitMask& mask : set.masks) {
    if (!has_number(mask)) continue;
    if (mask.Number() == number) return mask;
    if (!same_value && (mask.value == number || (number != 0 && mask.former_value == number))) {
      same_value = mask;
    }
  }
  for (const UnitMask& mask : set.masks) {
    if (has_number(mask) && Precise(mask).Number() == number) return Precise(mask);
  }
  return same_value;
}

std::optional<UnitMask> UnionOfMasks(const MaskSet& set, std::uint32_t number) {
  if (set.type != MaskSet::Type::kBitmask || number == 0) return std::nullopt;
  UnitMask united{.description = "multiple flags"};
  for (const UnitMask& mask : set.masks) {
    if ((mask.Number() & ~number) != 0 || mask.Number() != mask.value || mask.msr != 0) continue;
    united.value |= mask.value;
    united.unknown_to_oprofile = united.unknown_to_oprofile || mask.unknown_to_oprofile;
  }
  return united.value == number ? std::optional(united) : std::nullopt;
}

Selection DefaultOf(const TableEvent& event) {
  const MaskSet& set = event.masks;
  if (!set.default_name.empty()) {
    return {event, MaskNamed(set, set.default_name).value_or(set.masks.front()), true};
  }
  const UnitMask unlisted{.value = set.default_value, .description = "multiple flags"};
  return {event, MaskNumbered(set, set.default_value).value_or(unlisted)};
}

std::optional<Selection> WithMask(const TableEvent& event, std::string_view text) {
  if (text.empty()) return DefaultOf(event);
  const std::optional<std::uint32_t> number = ParseNumber<std::uint32_t>(text, 0);
  std::optional<UnitMask> mask =
      number ? MaskNumbered(event.masks, *number) : MaskNamed(event.masks, text);
  if (!mask && number) mask = UnionOfMasks(event.masks, *number);
  if (!mask && number == event.masks.default_value && number != 0U) return DefaultOf(event);
  if (!mask) return std::nullopt;
  return Selection{event, *mask, !number};
}

// The entries called `name`. Where an Intel table has two that differ in case, the exact one leads.
// After them come those for which the name is EVENT.MASK, with that mask alone.
EventTable EntriesFor(const EventTable& table, std::string_view name) {
  const std::string wanted = FoldEventName(name);
  EventTable entries;
  for (const TableEvent& event : table) {
    if (FoldEventName(event.name) == wanted) entries.push_back(event);
  }
  std::stable_partition(entries.begin(), entries.end(),
                        [&](const TableEvent& event) { return event.name == name; });
  for (const TableEvent& event : table) {
    const std::string prefix = FoldEventName(event.name) + '_';
    if (!wanted.starts_with(prefix)) continue;
    if (const auto mask = MaskNamed(event.masks, wanted.substr(prefix.size()))) {
      entries.push_back(event);
      entries.back().masks = {.default_name = mask->name, .masks = {*mask}};
    }
  }
  return entries;
}

Error InvalidMask(const EventTable& entries, std::string_view name, std::string_view mask) {
  constexpr std::size_t kMostToList = 12;
  std::vector<std::string> choices;
  for (const TableEvent& event : entries) {
    for (const UnitMask& each : event.masks.masks) {
      choices.push_back(each.name.empty() ? fmt::format("{:#x}", each.value) : each.name);
    }
  }
  return Error(
      fmt::format("Invalid unit mask {} for event {}", mask, name),
      choices.size() <= kMostToList
          ? "it has " + Join(choices, ", ")
          : fmt::format("the nearest is {}, and ophelp lists all", NearestName(mask, choices)));
}

}  // namespace

std::optional<Selection> TrySelect(const EventTable& table, std::string_view name,
                                   std::string_view mask) {
  const EventTable entries = EntriesFor(table, name);
  for (const TableEvent& event : entries) {
    if (std::optional<Selection> selection = WithMask(event, mask)) return selection;
  }
  // Scripts write 0 to reach the fields after it.
  if (!entries.empty() && ParseNumber(mask, 0) == 0U) return DefaultOf(entries.front());
  return std::nullopt;
}

std::optional<Selection> Select(const EventTable& table, std::string_view name,
                                std::string_view mask) {
  if (std::optional<Selection> selection = TrySelect(table, name, mask)) return selection;
  const EventTable entries = EntriesFor(table, name);
  if (entries.empty()) return std::nullopt;
  throw InvalidMask(entries, name, mask);
}

std::vector<std::string> NamesIn(const EventTable& table) {
  std::vector<std::string> names;
  for (const TableEvent& event : table) names.push_back(event.name);
  for (const TableEvent& event : table) {
    for (const UnitMask& mask : event.masks.masks) {
      if (!mask.name.empty()) names.push_back(event.name + '.' + mask.name);
    }
  }
  return names;
}

}  // namespace op
