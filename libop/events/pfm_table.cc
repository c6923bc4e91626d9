// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/events/pfm_table.h"

#include "config.h"

#ifdef HAVE_PFM

#include <perfmon/pfmlib.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include <fmt/core.h>

#include "libop/events/cpu_identity.h"
#include "libop/format/cpu_type.h"

namespace op {
namespace {

// By name, since older releases of the library lack the constants of newer CPUs.
constexpr std::pair<std::string_view, std::string_view> kPmuNames[] = {
    {"i386/atom", "atom"},
    {"i386/silvermont", "slm"},
    {"i386/goldmont", "glm"},
    {"i386/tremont", "tmt"},
    {"i386/knightslanding", "knl"},
    {"i386/icelake", "icl"},
    {"i386/icelake_server", "icx"},
    {"i386/sapphirerapids", "spr"},
    {"i386/athlon", "amd64_k7"},
    {"x86-64/family11h", "amd64_fam11h_turion"},
    {"x86-64/family12h", "amd64_fam12h_llano"},
    {"x86-64/family14h", "amd64_fam14h_bobcat"},
    {"x86-64/zen1", "amd64_fam17h_zen1"},
    {"x86-64/zen2", "amd64_fam17h_zen2"},
    {"x86-64/zen3", "amd64_fam19h_zen3"},
    {"x86-64/zen4", "amd64_fam19h_zen4"},
};

// The library has no other switch for encoding the events of a CPU that is not there. The variable
// must not reach a command that operf runs.
bool Initialize() {
  constexpr const char* kSwitch = "LIBPFM_ENCODE_INACTIVE";
  const bool was_set = std::getenv(kSwitch) != nullptr;
  ::setenv(kSwitch, "1", 0);
  const bool works = pfm_initialize() == PFM_SUCCESS;
  if (!was_set) ::unsetenv(kSwitch);
  return works;
}

// With an empty name, the core PMU that this machine has.
std::optional<pfm_pmu_info_t> FindPmu(std::string_view name) {
  // A later library has more PMUs than PFM_PMU_MAX of the header.
  constexpr int kMostPmus = 4096;
  static const bool initialized = Initialize();
  for (int id = 0; initialized && id < kMostPmus; ++id) {
    pfm_pmu_info_t pmu{};
    pmu.size = sizeof pmu;
    if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(id), &pmu) != PFM_SUCCESS) continue;
    if (name.empty() ? pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE : name == pmu.name) {
      return pmu;
    }
  }
  return std::nullopt;
}

struct Encoded {
  std::uint32_t code;
  UnitMask mask;
};

// On x86, the parts of the event-select register. Elsewhere, just the event's number.
std::optional<Encoded> Encode(const pfm_pmu_info_t& pmu, const pfm_event_info_t& event,
                              const std::string& mask_name, bool is_x86) {
  const std::string name =
      fmt::format("{}::{}{}{}", pmu.name, event.name, mask_name.empty() ? "" : ":", mask_name);
  std::array<std::uint64_t, 8> registers{};
  pfm_pmu_encode_arg_t request{};
  request.size = sizeof request;
  request.codes = registers.data();
  request.count = registers.size();
  if (pfm_get_os_event_encoding(name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &request) !=
      PFM_SUCCESS) {
    return std::nullopt;
  }
  UnitMask mask{.name = mask_name, .description = "No unit mask", .unknown_to_oprofile = true};
  if (!is_x86) {
    if (!mask_name.empty() || event.code >> 32 != 0) return std::nullopt;
    return Encoded{static_cast<std::uint32_t>(event.code), mask};
  }
  const auto low = static_cast<std::uint32_t>(registers[0]);
  mask.value = low >> 8 & 0xff;
  mask.modifiers = low & EventSelect::kModifiers;
  mask.msr = request.count > 1 ? registers[1] : 0;
  return Encoded{(low & 0xff) | static_cast<std::uint32_t>(registers[0] >> 24 & 0xf00), mask};
}

// The event's default, if it has one, and then each mask that can stand alone.
std::vector<Encoded> Variants(const pfm_pmu_info_t& pmu, const pfm_event_info_t& event,
                              bool is_x86) {
  std::vector<Encoded> variants;
  for (int index = 0; index < event.nattrs; ++index) {
    pfm_event_attr_info_t attribute{};
    attribute.size = sizeof attribute;
    if (pfm_get_event_attr_info(event.idx, index, PFM_OS_NONE, &attribute) != PFM_SUCCESS ||
        attribute.type != PFM_ATTR_UMASK) {
      continue;
    }
    if (std::optional<Encoded> variant = Encode(pmu, event, attribute.name, is_x86)) {
      variant->mask.description = attribute.desc != nullptr ? attribute.desc : attribute.name;
      variants.insert(attribute.is_dfl ? variants.begin() : variants.end(), *variant);
    }
  }
  if (!variants.empty()) return variants;
  if (const std::optional<Encoded> plain = Encode(pmu, event, "", is_x86)) return {*plain};
  return {};
}

// Some masks change the event's code. Each code gets an entry.
void AddEntries(EventTable& table, const pfm_event_info_t& event,
                const std::vector<Encoded>& variants, MaskSet::Type type) {
  constexpr std::uint32_t kMinimumCount = 500, kDefaultCount = 100003;
  const auto first = static_cast<std::ptrdiff_t>(table.size());
  for (const auto& [code, mask] : variants) {
    const auto entry =
        std::ranges::find(table.begin() + first, table.end(), code, &TableEvent::code);
    if (entry != table.end()) {
      entry->masks.masks.push_back(mask);
      continue;
    }
    table.push_back({.name = event.name,
                     .description = event.desc != nullptr ? event.desc : event.name,
                     .code = code,
                     .minimum = kMinimumCount,
                     .period = kDefaultCount,
                     .masks = {type, mask.value, mask.name, {mask}}});
  }
}

}  // namespace

EventTable ReadPfmTable(std::string_view cpu_type) {
  const auto* const row =
      std::ranges::find(kPmuNames, cpu_type, [](const auto& each) { return each.first; });
  const bool is_x86 = row != std::end(kPmuNames);
  if (!is_x86 && (cpu_type != kGenericCpuType || !ReadCpuIdentity().vendor.empty())) return {};
  const std::optional<pfm_pmu_info_t> pmu = FindPmu(is_x86 ? row->second : "");
  if (!pmu) return {};

  const MaskSet::Type type = is_x86 && row->second.starts_with("amd") ? MaskSet::Type::kBitmask
                                                                      : MaskSet::Type::kExclusive;
  EventTable table;
  for (int index = pmu->first_event; index != -1; index = pfm_get_event_next(index)) {
    pfm_event_info_t event{};
    event.size = sizeof event;
    if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS) continue;
    AddEntries(table, event, Variants(*pmu, event, is_x86), type);
  }
  return table;
}

}  // namespace op

#else

op::EventTable op::ReadPfmTable(std::string_view) { return {}; }

#endif
