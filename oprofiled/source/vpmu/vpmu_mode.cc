// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/vpmu/vpmu_mode.h"

#include <fcntl.h>

#include <cerrno>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

constexpr const char* kVpmuClaim = "vpmu";
constexpr std::string_view kAll = "all";

int SetMode(const fs::path& file, std::string_view mode) {
  const UniqueFd opened(::open(file.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  return opened && ::write(opened.get(), mode.data(), mode.size()) >= 0 ? 0 : errno;
}

void Restore(const XenClaim& claim, const fs::path& mode_file) {
  const std::optional<std::string> mode = claim.Note();
  if (mode && SetMode(mode_file, *mode) == 0) claim.RemoveNote();
}

}  // namespace

void RequirePinnedDom0(Hypervisor& xen, const std::vector<std::uint32_t>& vcpus) {
  std::uint32_t cpus = 0;
  if (const int cause = xen.CountCpus(cpus)) throw SystemError(cause, "cannot count Xen's CPUs");
  if (cpus != vcpus.size()) {
    throw Error(fmt::format("vpmu needs a vCPU of dom0 for each of the {} CPUs, and it has {}",
                            cpus, vcpus.size()),
                "boot Xen with dom0_vcpus_pin, and without dom0_max_vcpus or smt=0");
  }
  std::optional<std::uint32_t> misplaced;
  for (const std::uint32_t vcpu : vcpus) {
    std::vector<std::uint32_t> allowed;
    if (const int cause = xen.ReadAffinity(0, vcpu, allowed)) {
      throw SystemError(cause, "cannot read where dom0 may run");
    }
    if (allowed.size() == 1 && allowed.front() >= cpus) {
      throw Error("vpmu needs Xen's CPUs to be numbered without gaps",
                  "in place of smt=0, turn SMT off in the firmware");
    }
    if (!misplaced && allowed != std::vector{vcpu}) misplaced = vcpu;
  }
  if (misplaced) {
    throw Error(fmt::format("vpmu needs dom0's vCPU {0} pinned to CPU {0}", *misplaced),
                "run xl vcpu-pin 0 N N for each, or boot Xen with dom0_vcpus_pin");
  }
}

VpmuMode::VpmuMode(const fs::path& claim_folder, fs::path mode_file)
    : claim_(claim_folder, kVpmuClaim), mode_file_(std::move(mode_file)) {
  const std::string mode(Trim(ReadFile(mode_file_)));
  if (mode == kAll) return;
  claim_.SetNote(mode);
  if (const int cause = SetMode(mode_file_, kAll)) {
    claim_.RemoveNote();
    throw SystemError(cause, "cannot set Xen's vPMU to the mode all",
                      cause == EBUSY ? "a guest was given a vPMU of its own: write all to " +
                                           mode_file_.string() + " before any guest is created"
                                     : "boot Xen with vpmu=on");
  }
}

VpmuMode::~VpmuMode() { Restore(claim_, mode_file_); }

bool VpmuMode::IsHeld(const fs::path& claim_folder) {
  return !XenClaim::IfFree(claim_folder, kVpmuClaim);
}

void VpmuMode::RestoreAfterCrash(const fs::path& claim_folder, const fs::path& mode_file) {
  if (const auto claim = XenClaim::IfAbandoned(claim_folder, kVpmuClaim))
    Restore(*claim, mode_file);
}

}  // namespace op
