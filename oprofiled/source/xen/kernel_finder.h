// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "oprofiled/source/xen/hypervisor.h"

namespace op {

// Keeps track of where one guest's Linux kernel starts. It looks again now and then, as a guest can
// start another kernel with kexec.
class KernelFinder {
 public:
  using Clock = std::chrono::steady_clock;

  // Whether to call Look for a sample at this address in kernel mode.
  bool IsDue(std::uint64_t address, Clock::time_point now) const;
  // `registers` may be from later than the sample. Returns the start if it is news.
  std::optional<std::uint64_t> Look(Hypervisor& xen, const Hypervisor::Domain& domain,
                                    std::uint64_t address, const Hypervisor::Registers& registers,
                                    Clock::time_point now);

 private:
  std::optional<std::uint64_t> start_;
  Clock::time_point next_look_;
};

}  // namespace op
