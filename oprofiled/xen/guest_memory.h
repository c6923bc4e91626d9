// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "oprofiled/guest/guest_kernels.h"
#include "oprofiled/source/sample.h"
#include "oprofiled/xen/hypervisor.h"

namespace op {

inline KernelContext ContextOf(const Hypervisor::Domain& domain,
                               const Hypervisor::Registers& registers) {
  return {registers.pc, registers.cr3, registers.five_levels,
          domain.type == Hypervisor::DomainType::kPv};
}

// A Xen guest, for GuestKernels. `xen` must outlive its use.
inline GuestMemory MemoryOf(Hypervisor& xen, const Hypervisor::Domain& domain, const Guest& guest) {
  const std::uint32_t id = domain.id;
  return {
      .read = [&xen, id](std::uint64_t frame,
                         GuestPage& page) { return xen.ReadFrame(id, frame, page) == 0; },
      // The first vCPU is the one that cannot be unplugged.
      .context = [&xen, domain]() -> std::optional<KernelContext> {
        Hypervisor::Registers registers;
        if (xen.ReadRegisters(domain, 0, registers) != 0) return std::nullopt;
        return ContextOf(domain, registers);
      },
      .is_booting = guest.is_new,
      .read_many = [&xen, id](std::span<const std::uint64_t> frames,
                              std::span<GuestPage> pages) { xen.ReadFrames(id, frames, pages); }};
}

}  // namespace op
