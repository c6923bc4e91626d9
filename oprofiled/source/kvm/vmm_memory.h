// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "libop/base/files.h"
#include "oprofiled/guest/page_tables.h"

namespace op {

// Where an x86 guest's RAM lies in its VMM. KVM tells that to nobody, so it is inferred from the
// VMM's mappings and from QEMU's machine type. A wrong guess shows as a kernel that is not found.
class RamLayout {
 public:
  // From /proc/PID/maps.
  RamLayout(std::string_view maps, std::string_view machine);

  bool empty() const { return blocks_.empty(); }
  std::optional<std::uint64_t> HostAddress(std::uint64_t frame) const;

 private:
  std::vector<std::uint64_t> blocks_;  // their starts, in the guest's order
  std::uint64_t block_size_ = 0;
  std::uint64_t below_4g_ = 0;
};

// A reader of the guest's RAM, for any thread. It reads only pages that are resident, so it never
// makes the VMM allocate, swap in or wait for a page, and never touches a device. Throws Error.
FrameReader OpenGuestRam(const fs::path& process, std::string_view machine);

}  // namespace op
