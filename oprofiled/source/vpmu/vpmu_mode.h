// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "oprofiled/xen/claim.h"
#include "oprofiled/xen/hypervisor.h"

namespace op {

// Xen gives the samples of CPU n to dom0's vCPU n, and a vCPU programs the counters of the CPU that
// it is on. Throws Error unless these are the same for all of `vcpus`, and cover the machine.
void RequirePinnedDom0(Hypervisor& xen, const std::vector<std::uint32_t>& vcpus);

// Holds Xen's vPMU in the mode "all", in which dom0 gets the samples of every domain.
class VpmuMode {
 public:
  // Throws Error.
  VpmuMode(const fs::path& claim_folder, fs::path mode_file);
  VpmuMode(const VpmuMode&) = delete;
  VpmuMode& operator=(const VpmuMode&) = delete;
  ~VpmuMode();

  static bool IsHeld(const fs::path& claim_folder);
  static void RestoreAfterCrash(const fs::path& claim_folder, const fs::path& mode_file);

 private:
  XenClaim claim_;
  fs::path mode_file_;
};

}  // namespace op
