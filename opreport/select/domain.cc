// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/domain.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "opreport/select/paths.h"

namespace op::report {
namespace {

constexpr std::string_view kLabelStart = "domain";

// Of "domain3", "domain3@2" or "domain3-apps".
std::optional<std::uint32_t> IdIn(std::string_view name) {
  if (!name.starts_with(kLabelStart)) return std::nullopt;
  name.remove_prefix(kLabelStart.size());
  return ParseNumber<std::uint32_t>(name.substr(0, name.find_first_of("-@")));
}

}  // namespace

Domain Domain::Of(const Manifest::Domain& guest) {
  const std::string label = fmt::format("{}{}{}", kLabelStart, guest.id, guest.suffix);
  return {guest.id, label, guest.name.empty() ? label : guest.name, guest.uuid, guest.type};
}

Domain Domain::Labelled(std::string_view label) {
  return {IdIn(label), std::string(label), std::string(label)};
}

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
  const std::string_view name = BaseName(image.name);
  const std::optional<std::uint32_t> id = IdIn(name);
  if (!id) return std::nullopt;
  const std::vector<std::string_view> pieces = Split(name.substr(name.find('-') + 1), '@');
  const auto* const part = std::ranges::find(kParts, pieces[0], &Part::name);
  if (part == std::end(kParts)) return std::nullopt;
  if (image.kind != ImageName::Kind::kKernel && (record != nullptr || !part->may_be_file)) {
    return std::nullopt;
  }
  // Only the manifest can tell a later guest with this id from a later kernel in the same guest.
  std::string label = fmt::format("{}{}", kLabelStart, *id);
  if (record != nullptr && !record->domain.empty()) {
    label = record->domain;
  } else if (pieces.size() > 1) {
    label += fmt::format("@{}", pieces[1]);
  }
  return GuestRow{std::move(label), part->name, part->layer};
}

}  // namespace op::report
