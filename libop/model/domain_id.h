// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace op {

// The machine that a recorder runs on, or one of its guests. Only this spells "domain3".
class DomainId {
 public:
  constexpr DomainId() = default;  // the host
  // `number` is Xen's id, or the pid of a KVM guest's VMM. Both can be used again, so `ordinal`
  // says which of the guests with that number it is.
  static constexpr DomainId Guest(std::uint32_t number, std::uint32_t ordinal = 1) {
    return {number, ordinal};
  }
  // A guest that is not recorded, and so is no other guest with that number.
  static constexpr DomainId Unlisted(std::uint32_t number) { return {number, kUnlisted}; }
  // The reverse of Label.
  static std::optional<DomainId> Parse(std::string_view label);
  // The guest and the part in a row's name: "domain3-apps@2".
  static std::optional<std::pair<DomainId, std::string_view>> ParseRowName(std::string_view name);

  constexpr bool is_host() const { return ordinal_ == 0; }
  constexpr std::uint32_t number() const { return number_; }

  // "host", "domain3", "domain3@2" or "domain3@unlisted".
  std::string Label() const;
  // What ends the label and the rows' names: "" or "@2".
  std::string Suffix() const;
  // What Xenoprof called a part of a guest's samples: "domain3-apps".
  std::string RowName(std::string_view part) const;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the implicit "!= 0" for a pointer.
  constexpr std::strong_ordering operator<=>(const DomainId&) const = default;

 private:
  static constexpr std::uint32_t kUnlisted = 0xffffffff;

  constexpr DomainId(std::uint32_t number, std::uint32_t ordinal)
      : number_(number), ordinal_(ordinal) {}

  std::uint32_t number_ = 0;
  std::uint32_t ordinal_ = 0;
};

inline constexpr DomainId kHost;
// A guest that was not asked for, and that the source cannot name.
inline constexpr DomainId kUnlistedGuest = DomainId::Unlisted(0);

}  // namespace op
