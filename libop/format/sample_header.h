// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "libop/base/bytes.h"

namespace op {

// The header version of a sample file, named for the last OProfile release that reads it.
enum class FileVersion : std::uint32_t { k095 = 0x11, k099 = 0x12, k14 = 0x13 };

// Between a version and its name in --file-version: "0.9.5", "0.9.9" or "1.4". Throws Error.
FileVersion ParseFileVersion(std::string_view name);
std::string_view FileVersionName(FileVersion version);

struct SampleHeader {
  FileVersion version = FileVersion::k099;
  std::uint32_t cpu_number = 0;  // has a meaning only together with `version`
  std::uint32_t event_code = 0;
  std::uint32_t unit_mask = 0;
  std::uint32_t count = 0;  // events per sample; 0 for the timer
  bool is_kernel = false;   // the caller's, in a call-graph file
  double cpu_mhz = 0;       // 0 if unknown
  std::uint64_t mtime = 0;  // of the image, in seconds; 0 if it has none
  bool callee_is_kernel = false;
  std::uint64_t anon_start = 0;
  std::uint64_t callee_anon_start = 0;

  bool operator==(const SampleHeader&) const = default;
};

// Where a header's fields lie, on 64-bit machines. Those up to `mtime` are the same in all
// versions.
struct HeaderLayout {
  static constexpr std::size_t kMagic = 0, kVersion = 4, kCpuNumber = 8, kEventCode = 12,
                               kUnitMask = 16, kCount = 20, kIsKernel = 24, kCpuMhz = 32,
                               kMtime = 40, kCalleeIsKernel = 48;
  std::size_t anon_start;
  std::size_t callee_anon_start;
  std::size_t size;
};
constexpr HeaderLayout LayoutOf(FileVersion version) {
  return version == FileVersion::k14 ? HeaderLayout{56, 64, 72} : HeaderLayout{64, 72, 88};
}

// Reads the start of a sample file. Throws Error.
SampleHeader DecodeHeader(Bytes file);
// Fills the start of a zeroed sample file.
void EncodeHeader(const SampleHeader& header, std::span<std::byte> file);

}  // namespace op
