// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/kvm/vmm_memory.h"

#include <algorithm>
#include <memory>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace op {
namespace {

constexpr std::uint64_t k4G = std::uint64_t{1} << 32;

// QEMU leaves a hole below 4 GiB for devices, and puts the rest of the RAM above.
std::uint64_t RamBelow4G(std::string_view machine, std::uint64_t size) {
  if (machine.find("q35") != std::string_view::npos) return size >= 0xb0000000 ? 0x80000000 : size;
  if (machine == "microvm") return std::min<std::uint64_t>(size, 0xc0000000);
  return size >= 0xe0000000 ? 0xc0000000 : size;
}

bool ReadAt(const UniqueFd& file, auto& value, std::uint64_t offset) {
  return ::pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

}  // namespace

// RAM is the largest writable mapping, or one of that size for each NUMA node. They are made in
// order, and so lie at falling addresses.
RamLayout::RamLayout(std::string_view maps, std::string_view machine) {
  for (const std::string_view line : Split(maps, '\n')) {
    const std::vector<std::string_view> words = SplitWords(line);
    if (words.size() < 5 || !words[1].starts_with("rw-")) continue;
    const std::string_view name = words.size() > 5 ? words[5] : "";
    if (name == "[heap]" || name.starts_with("anon_inode:") || name.starts_with("/dev/vfio/")) {
      continue;
    }
    const std::vector<std::string_view> ends = Split(words[0], '-');
    const auto start = ParseNumber(ends.front(), 16);
    const auto end = ParseNumber(ends.back(), 16);
    if (!start || !end || *end <= *start || *end - *start < block_size_) continue;
    if (*end - *start > block_size_) blocks_.clear();
    block_size_ = *end - *start;
    blocks_.push_back(*start);
  }
  std::ranges::reverse(blocks_);
  below_4g_ = RamBelow4G(machine, block_size_ * blocks_.size());
}

std::optional<std::uint64_t> RamLayout::HostAddress(std::uint64_t frame) const {
  std::uint64_t offset = 0;
  if (empty() || __builtin_mul_overflow(frame, kGuestPageSize, &offset)) return std::nullopt;
  if (offset >= k4G) {
    offset -= k4G - below_4g_;
  } else if (offset >= below_4g_) {
    return std::nullopt;
  }
  if (offset / block_size_ >= blocks_.size()) return std::nullopt;
  return blocks_[offset / block_size_] + offset % block_size_;
}

FrameReader OpenGuestRam(const fs::path& process, std::string_view machine) {
  // Both descriptors stay with this process, whoever gets its pid later.
  struct Ram {
    UniqueFd memory;
    UniqueFd residency;
    RamLayout layout;
  };
  const auto ram = std::make_shared<const Ram>(Ram{OpenRegularFile(process / "mem"),
                                                   OpenRegularFile(process / "pagemap"),
                                                   {ReadFile(process / "maps"), machine}});
  if (ram->layout.empty()) throw Error("its VMM has mapped no RAM");
  return [ram](std::uint64_t frame, GuestPage& page) {
    constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
    const std::optional<std::uint64_t> address = ram->layout.HostAddress(frame);
    const auto host_page_size = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
    std::uint64_t entry = 0;
    return address && ReadAt(ram->residency, entry, *address / host_page_size * sizeof entry) &&
           (entry & kPresent) != 0 && ReadAt(ram->memory, page, *address);
  };
}

}  // namespace op
