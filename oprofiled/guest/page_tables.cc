// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/page_tables.h"

namespace op {
namespace {

constexpr std::uint64_t kPresent = 1 << 0;
constexpr std::uint64_t kWritable = 1 << 1;
constexpr std::uint64_t kLargePage = 1 << 7;
constexpr std::uint64_t kNoExecute = std::uint64_t{1} << 63;
constexpr std::uint64_t kAddressBits = 0x000ffffffffff000;
constexpr unsigned kPageShift = 12;
constexpr unsigned kLevelShift = 9;
constexpr unsigned kLargestPageShift = 30;

}  // namespace

const GuestPage* PageTables::Table(std::uint64_t frame) {
  const auto [table, is_new] = tables_.try_emplace(frame);
  if (is_new && !read_(frame, table->second.emplace())) table->second.reset();
  return table->second ? &*table->second : nullptr;
}

std::optional<PageTables::Translation> PageTables::Translate(std::uint64_t address) {
  Translation translation{.writable = true, .executable = true};
  std::uint64_t entry = cr3_;
  for (unsigned shift = kPageShift + (five_levels_ ? 4 : 3) * kLevelShift;; shift -= kLevelShift) {
    const GuestPage* const table = Table((entry & kAddressBits) >> kPageShift);
    if (table == nullptr) return std::nullopt;
    entry = (*table)[(address >> shift) % table->size()];
    if ((entry & kPresent) == 0) return std::nullopt;
    translation.writable &= (entry & kWritable) != 0;
    translation.executable &= (entry & kNoExecute) == 0;
    if (shift == kPageShift || (shift <= kLargestPageShift && (entry & kLargePage) != 0)) {
      const std::uint64_t within = (std::uint64_t{1} << shift) - 1;
      translation.frame = ((entry & kAddressBits & ~within) | (address & within)) >> kPageShift;
      return translation;
    }
  }
}

}  // namespace op
