// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>

#include "libop/base/bytes.h"
#include "oprofiled/guest/guest_kernel.h"

namespace op {

// A copy of the tables by which Linux unwinds its own stacks: an entry for each stretch of code.
struct OrcTable {
  static constexpr std::size_t kPlaceSize = 4;
  static constexpr std::size_t kEntrySize = 6;

  std::uint64_t address = 0;  // of `places`
  Bytes places;               // for each entry, the distance from there to its code
  Bytes entries;
};

// The rules for `code`, from its start.
UnwindRules DecodeOrc(const OrcTable& table, OrcFormat format, const AddressRange& code);

// The format in which the table says what must be true where a function begins. Linux names the
// format only from 6.4, and vendors take newer ones into older kernels without that name.
// `code` is as if the kernel, which starts at `start`, were at kLinuxLinkAddress.
OrcFormat RecogniseOrc(const OrcTable& table, const KernelImage& code, std::uint64_t start);

}  // namespace op
