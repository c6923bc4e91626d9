// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/domain.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include <fmt/core.h>

#include "libop/base/paths.h"
#include "libop/base/text.h"

namespace op::report {

Domain Domain::Of(const Manifest::Domain& guest) {
  const std::string label = guest.Id().Label();
  return {guest.id, label, guest.name.empty() ? label : guest.name, guest.uuid, guest.type};
}

Domain Domain::Of(DomainId id) { return {id.number(), id.Label()}; }

bool Domain::IsCalled(std::string_view word) const {
  return word == name || word == label || (id && ParseNumber<std::uint32_t>(word) == id) ||
         (!uuid.empty() && EqualsIgnoringCase(word, uuid));
}

std::strong_ordering Domain::operator<=>(const Domain& other) const {
  const auto key = [](const Domain& domain) {
    return std::tuple<std::uint32_t, const std::string&, const std::string&>(
        domain.id.value_or(std::numeric_limits<std::uint32_t>::max()), domain.label, domain.uuid);
  };
  return key(*this) <=> key(other);
}

std::optional<GuestRow> ParseGuestRow(const ImageName& image, const Manifest::Image* record) {
  struct Part {
    std::string_view name;
    Layer layer;
    bool may_be_file;  // Xenoprof's opcontrol made links of these names in /boot
  };
  constexpr Part kParts[] = {{"apps", Layer::kApps, false},
                             {"kernel", Layer::kKernel, true},
                             {"kernel-unknown", Layer::kKernel, false},
                             {"modules", Layer::kModules, false},
                             {"xen", Layer::kHypervisor, true},
                             {"xen-unknown", Layer::kHypervisor, false}};
  const auto named = DomainId::ParseRowName(BaseName(image.name));
  if (!named) return std::nullopt;
  const auto* const part = std::ranges::find(kParts, named->second, &Part::name);
  if (part == std::end(kParts)) return std::nullopt;
  if (image.kind != ImageName::Kind::kKernel && (record != nullptr || !part->may_be_file)) {
    return std::nullopt;
  }
  // Only the manifest can tell a later guest with this id from a later kernel in the same guest.
  const std::optional<DomainId> recorded =
      record != nullptr ? DomainId::Parse(record->domain) : std::nullopt;
  return GuestRow{recorded.value_or(named->first), part->name, part->layer};
}

}  // namespace op::report
