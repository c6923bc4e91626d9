// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>

namespace op {

inline constexpr std::size_t kGuestPageSize = 4096;
using GuestPage = std::array<std::uint64_t, kGuestPageSize / sizeof(std::uint64_t)>;

// Copies one frame of a guest's memory, by the number that its page tables use. False if it cannot.
using FrameReader = std::function<bool(std::uint64_t frame, GuestPage& page)>;

// An x86-64 guest's page tables, read once each and so for a short use. The guest controls every
// entry, but a walk takes at most five steps whatever they say.
class PageTables {
 public:
  struct Translation {
    std::uint64_t frame = 0;
    bool writable = false;
    bool executable = false;

    bool operator==(const Translation&) const = default;
  };

  PageTables(FrameReader read, std::uint64_t cr3, bool five_levels)
      : read_(std::move(read)), cr3_(cr3), five_levels_(five_levels) {}

  std::optional<Translation> Translate(std::uint64_t address);

 private:
  const GuestPage* Table(std::uint64_t frame);

  FrameReader read_;
  std::uint64_t cr3_;
  bool five_levels_;
  std::map<std::uint64_t, std::optional<GuestPage>> tables_;
};

}  // namespace op
