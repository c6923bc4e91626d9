// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xen/kernel_finder.h"

#include <utility>

#include "libop/elf/kernel_image.h"
#include "oprofiled/guest/linux_start.h"

namespace op {
namespace {

constexpr std::chrono::seconds kRecheckInterval(5);
constexpr std::chrono::milliseconds kRetryInterval(100);

}  // namespace

bool KernelFinder::IsDue(std::uint64_t address, Clock::time_point now) const {
  return kLinuxImageArea.Contains(address) && now >= next_look_;
}

std::optional<std::uint64_t> KernelFinder::Look(Hypervisor& xen, const Hypervisor::Domain& domain,
                                                std::uint64_t address,
                                                const Hypervisor::Registers& registers,
                                                Clock::time_point now) {
  const auto read = [&](std::uint64_t frame, GuestPage& page) {
    return xen.ReadFrame(domain.id, frame, page) == 0;
  };
  const std::optional<std::uint64_t> start = FindLinuxStart(
      read,
      {address, registers.cr3, registers.five_levels, domain.type == Hypervisor::DomainType::kPv});
  next_look_ = start ? now + kRecheckInterval : now + kRetryInterval;
  return start && start != std::exchange(start_, start) ? start : std::nullopt;
}

}  // namespace op
