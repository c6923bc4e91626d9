// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>

#include "oprofiled/guest/page_tables.h"

namespace op {

// A vCPU that was stopped in its kernel.
struct KernelContext {
  std::uint64_t pc = 0;
  std::uint64_t cr3 = 0;
  bool five_levels = false;
  bool is_pv = false;
};

// Where an x86-64 Linux guest's kernel starts (`_text`), wherever KASLR has put it, from its page
// tables alone. Nothing if they do not show it, in which case a later context may.
std::optional<std::uint64_t> FindLinuxStart(const FrameReader& read, const KernelContext& context);

}  // namespace op
