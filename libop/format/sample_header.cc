// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/format/sample_header.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace op {
namespace {

using L = HeaderLayout;
using Magic = std::array<char, 4>;

constexpr Magic kMagic = {'D', 'A', 'E', '\n'};
// Cell SPU profiles alone use this field of the 0.9 header; all others set every bit.
constexpr std::size_t kEmbeddedOffset = 56;

struct NamedVersion {
  FileVersion version;
  std::string_view name;
};
constexpr std::array<NamedVersion, 3> kVersions = {
    {{FileVersion::k095, "0.9.5"}, {FileVersion::k099, "0.9.9"}, {FileVersion::k14, "1.4"}}};

const NamedVersion* Find(FileVersion version) {
  const auto* found = std::ranges::find(kVersions, version, &NamedVersion::version);
  return found != kVersions.end() ? found : nullptr;
}

FileVersion DecodeVersion(std::uint32_t number) {
  if (Find(FileVersion{number}) != nullptr) return FileVersion{number};
  if (Find(FileVersion{__builtin_bswap32(number)}) != nullptr) {
    throw Error("it was written on a machine of the other byte order", "convert it with opimport");
  }
  throw Error(fmt::format("its version {:#x} is none of 0x11 to 0x13", number),
              "read it with the OProfile release that wrote it");
}

}  // namespace

FileVersion ParseFileVersion(std::string_view name) {
  const auto* found = std::ranges::find(kVersions, name, &NamedVersion::name);
  if (found == kVersions.end()) {
    throw Error(fmt::format("unknown file version \"{}\"", name), "use 0.9.5, 0.9.9 or 1.4");
  }
  return found->version;
}

std::string_view FileVersionName(FileVersion version) { return Find(version)->name; }

SampleHeader DecodeHeader(Bytes file) {
  if (file.size() < LayoutOf(FileVersion::k14).size) throw Error("it ends within its header");
  if (Load<Magic>(file, L::kMagic) != kMagic) throw Error("it is not a sample file");
  const FileVersion version = DecodeVersion(Load<std::uint32_t>(file, L::kVersion));
  const HeaderLayout layout = LayoutOf(version);
  if (file.size() < layout.size) throw Error("it ends within its header");
  return {.version = version,
          .cpu_number = Load<std::uint32_t>(file, L::kCpuNumber),
          .event_code = Load<std::uint32_t>(file, L::kEventCode),
          .unit_mask = Load<std::uint32_t>(file, L::kUnitMask),
          .count = Load<std::uint32_t>(file, L::kCount),
          .is_kernel = Load<std::uint32_t>(file, L::kIsKernel) != 0,
          .cpu_mhz = Load<double>(file, L::kCpuMhz),
          .mtime = Load<std::uint64_t>(file, L::kMtime),
          .callee_is_kernel = Load<std::uint32_t>(file, L::kCalleeIsKernel) != 0,
          .anon_start = Load<std::uint64_t>(file, layout.anon_start),
          .callee_anon_start = Load<std::uint64_t>(file, layout.callee_anon_start)};
}

void EncodeHeader(const SampleHeader& header, std::span<std::byte> file) {
  const HeaderLayout layout = LayoutOf(header.version);
  Store(file, L::kMagic, kMagic);
  Store(file, L::kVersion, header.version);
  Store(file, L::kCpuNumber, header.cpu_number);
  Store(file, L::kEventCode, header.event_code);
  Store(file, L::kUnitMask, header.unit_mask);
  Store(file, L::kCount, header.count);
  Store<std::uint32_t>(file, L::kIsKernel, header.is_kernel ? 1 : 0);
  Store(file, L::kCpuMhz, header.cpu_mhz);
  Store(file, L::kMtime, header.mtime);
  Store<std::uint32_t>(file, L::kCalleeIsKernel, header.callee_is_kernel ? 1 : 0);
  if (header.version != FileVersion::k14) Store(file, kEmbeddedOffset, ~std::uint64_t{0});
  Store(file, layout.anon_start, header.anon_start);
  Store(file, layout.callee_anon_start, header.callee_anon_start);
}

}  // namespace op
