// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/record/xen_survey.h"

#include "libop/events/cpu_identity.h"
#include "libop/session/system_paths.h"
#include "oprofiled/source/perf/cpus.h"
#include "oprofiled/source/vpmu/vpmu_mode.h"
#include "oprofiled/source/xenoprof/calls.h"
#include "oprofiled/source/xenoprof/session.h"
#include "oprofiled/xen/pmu_tagger.h"

namespace op {
namespace {

// Only `init` tells whether xenoprof has found counters, and it breaks a profiler that is running.
XenFacts::Xenoprof StateOfXenoprof(Hypervisor& xen) {
  using enum XenFacts::Xenoprof;
  using xenoprof::Op;
  if (const int cause = xenoprof::Probe(xen)) return cause == ENOSYS ? kNotBuilt : kForbidden;
  const std::optional<XenClaim> claim = XenClaim::IfFree(SystemPaths::XenClaims(), kXenoprofClaim);
  if (!claim) return kInUse;
  // This changes nothing, and Xen answers it only to a domain that has sent `init`.
  if (Try(xen, Op::kGetIbsCaps) != EPERM) return kInUse;
  xenoprof::Init init;
  const int cause = Try(xen, Op::kInit, xenoprof::BytesOf(init));
  Try(xen, Op::kShutdown);
  return cause == 0 ? kIdle : cause == ENODEV ? kLacksThisCpu : kForbidden;
}

}  // namespace

XenSurvey::XenSurvey(const Machine& machine) : machine_(machine), xen_(LoadHypervisor()) {
  constexpr unsigned kFirstZen = 0x17;
  if (std::string line; xen_->ReadCommandLine(line) == 0) facts_.command_line = line;
  facts_.xenoprof = StateOfXenoprof(*xen_);
  facts_.is_zen =
      HasStaleHvmAddresses(machine.xen_cpu_type) && ReadCpuIdentity().family >= kFirstZen;
}

std::vector<Error> XenSurvey::AgainstVpmuCounts() const {
  std::vector<Error> obstacles = VpmuObstacles(machine_, facts_);
  if (HasNoCounters(machine_, facts_)) return obstacles;
  try {
    RequirePinnedDom0(*xen_, OnlineCpus());
  } catch (const Error& error) {
    obstacles.push_back(error);
  }
  return obstacles;
}

std::vector<Error> XenSurvey::AgainstVpmuSamples() const {
  if (HasNoCounters(machine_, facts_)) return {};
  if (!machine_.has_btf) {
    return {Error("vpmu's samples need the kernel's BTF",
                  "use a kernel from 5.10 on with CONFIG_DEBUG_INFO_BTF")};
  }
  try {
    LoadPmuTagger();
    return {};
  } catch (const Error& error) {
    return {error};
  }
}

XenTrial XenSurvey::Describe() const {
  constexpr std::uint32_t kTsxForceAbort = 0x10f;
  constexpr std::uint64_t kAbortsAll = 1;  // and so leaves the counter alone
  constexpr int kFirstToTell = 16;
  XenTrial trial;
  xen_->CountCpus(trial.cpus);
  std::uint64_t value = 0;
  const int cause = xen_->ReadMsr(kTsxForceAbort, value);
  if (cause == 0) trial.tsx_takes_counter = (value & kAbortsAll) == 0;
  // A Xen that would tell refuses only if the microcode has no such register.
  if (cause == EPERM && machine_.xen_is_at_least(kFirstToTell)) trial.tsx_takes_counter = false;
  return trial;
}

}  // namespace op
