// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/model/domain_id.h"

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

constexpr std::string_view kHostLabel = "host";
constexpr std::string_view kLabelStart = "domain";
constexpr std::string_view kUnlistedSuffix = "@unlisted";

}  // namespace

std::optional<DomainId> DomainId::Parse(std::string_view label) {
  if (label == kHostLabel) return kHost;
  if (!label.starts_with(kLabelStart)) return std::nullopt;
  label.remove_prefix(kLabelStart.size());
  const std::string_view suffix = label.substr(std::min(label.find('@'), label.size()));
  const auto number = ParseNumber<std::uint32_t>(label.substr(0, label.size() - suffix.size()));
  if (!number) return std::nullopt;
  if (suffix == kUnlistedSuffix) return Unlisted(*number);
  const std::uint32_t ordinal =
      suffix.empty() ? 1 : ParseNumber<std::uint32_t>(suffix.substr(1)).value_or(0);
  return ordinal != 0 ? std::optional(Guest(*number, ordinal)) : std::nullopt;
}

std::optional<std::pair<DomainId, std::string_view>> DomainId::ParseRowName(std::string_view name) {
  const std::size_t dash = name.find('-');
  if (!name.starts_with(kLabelStart) || dash == std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> pieces = Split(name.substr(dash + 1), '@');
  std::string label(name.substr(0, dash));
  if (pieces.size() > 1) label += fmt::format("@{}", pieces[1]);
  const std::optional<DomainId> guest = Parse(label);
  return guest ? std::optional(std::pair(*guest, pieces[0])) : std::nullopt;
}

std::string DomainId::Label() const {
  return is_host() ? std::string(kHostLabel)
                   : fmt::format("{}{}{}", kLabelStart, number_, Suffix());
}

std::string DomainId::Suffix() const {
  if (ordinal_ == kUnlisted) return std::string(kUnlistedSuffix);
  return ordinal_ > 1 ? fmt::format("@{}", ordinal_) : "";
}

std::string DomainId::RowName(std::string_view part) const {
  return fmt::format("{}{}-{}{}", kLabelStart, number_, part, Suffix());
}

}  // namespace op
