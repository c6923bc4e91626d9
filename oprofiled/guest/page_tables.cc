// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/page_tables.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace op {
namespace {

constexpr std::uint64_t kPresent = 1 << 0;
constexpr std::uint64_t kWritable = 1 << 1;
constexpr std::uint64_t kLargePage = 1 << 7;
constexpr std::uint64_t kNoExecute = std::uint64_t{1} << 63;
constexpr unsigned kPageShift = 12;
constexpr unsigned kLevelShift = 9;
constexpr unsigned kLargestPageShift = 30;
constexpr std::size_t kMaxCopies = 256;  // of tables, and of other pages: 1 MiB each

const GuestPage* Copy(std::map<std::uint64_t, std::optional<GuestPage>>& copies, std::uint64_t key,
                      const auto& fill) {
  if (copies.size() >= kMaxCopies && !copies.contains(key)) copies.clear();
  const auto [entry, is_new] = copies.try_emplace(key);
  std::optional<GuestPage>& copy = entry->second;
  if (is_new && !fill(copy.emplace())) copy.reset();
  return copy ? &*copy : nullptr;
}

}  // namespace

FramesReader OneByOne(FrameReader read) {
  return
      [read = std::move(read)](std::span<const std::uint64_t> frames, std::span<GuestPage> pages) {
        for (std::size_t index = 0; index < frames.size(); ++index) {
          if (!read(frames[index], pages[index])) pages[index] = {};
        }
      };
}

std::optional<PagingRoot> ReadRoot(const FrameReader& read, std::uint64_t cr3, bool five_levels) {
  PagingRoot root{.levels = five_levels ? 5u : 4u};
  return read(FrameIn(cr3), root.entries) ? std::optional(root) : std::nullopt;
}

const GuestPage* PageTables::Table(std::uint64_t frame) {
  return Copy(tables_, frame, [&](GuestPage& table) { return read_(frame, table); });
}

std::optional<PageTables::Translation> PageTables::Translate(std::uint64_t address) {
  unsigned shift = kPageShift + (five_levels_ ? 4 : 3) * kLevelShift;
  const std::int64_t sign = static_cast<std::int64_t>(address) >> (shift + kLevelShift - 1);
  if (sign != 0 && sign != -1) return std::nullopt;

  Translation translation{.writable = true, .executable = true};
  for (const GuestPage* table = root_ ? &*root_ : Table(FrameIn(cr3_)); table != nullptr;
       shift -= kLevelShift) {
    const std::uint64_t entry = (*table)[(address >> shift) % table->size()];
    if ((entry & kPresent) == 0) break;
    translation.writable &= (entry & kWritable) != 0;
    translation.executable &= (entry & kNoExecute) == 0;
    if (shift == kPageShift || (shift <= kLargestPageShift && (entry & kLargePage) != 0)) {
      const std::uint64_t within = (std::uint64_t{1} << shift) - 1;
      translation.frame = FrameIn((entry & ~within) | (address & within));
      return translation;
    }
    table = Table(FrameIn(entry));
  }
  return std::nullopt;
}

const GuestPage* VirtualMemory::Page(std::uint64_t address) {
  if (address < kGuestPageSize) return nullptr;
  return Copy(pages_, address >> kPageShift, [&](GuestPage& page) {
    std::optional<PageTables::Translation> place = tables_.Translate(address);
    if (!place && std::exchange(tables_are_old_, false)) {
      tables_.Forget();
      place = tables_.Translate(address);
    }
    return place && read_(place->frame, page);
  });
}

bool VirtualMemory::Read(std::uint64_t address, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const GuestPage* const page = Page(address);
    if (page == nullptr) return false;
    const auto rest = std::as_bytes(std::span(*page)).subspan(address % kGuestPageSize);
    const std::size_t size = std::min(rest.size(), bytes.size());
    std::memcpy(bytes.data(), rest.data(), size);
    bytes = bytes.subspan(size);
    address += size;
  }
  return true;
}

std::string VirtualMemory::Text(std::uint64_t address, std::size_t limit) {
  std::string text(limit, '\0');
  Read(address, std::as_writable_bytes(std::span(text)));  // it may end before a page that fails
  text.resize(std::min(limit, text.find('\0')));
  return text;
}

void VirtualMemory::ForgetPages() {
  pages_.clear();
  tables_are_old_ = true;
}

}  // namespace op
