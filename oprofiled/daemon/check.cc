// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/daemon/check.h"

#include <fstream>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/events/cpu_identity.h"
#include "libop/platform/xen_counters.h"
#include "oprofiled/source/kvm/kvm_source.h"
#include "oprofiled/source/perf/cpus.h"
#include "oprofiled/source/perf/perf_event.h"
#include "oprofiled/source/xen/invitation.h"
#include "oprofiled/source/xen/pmu_tagger.h"
#include "oprofiled/source/xen/vpmu_mode.h"
#include "oprofiled/source/xen/xen_store.h"
#include "oprofiled/source/xen/xenoprof_calls.h"

// Each check says what it has found, or throws the Error that stands in the way.
namespace op {
namespace {

constexpr const char* kUntried = "whether its counters interrupt is tried at each start";

bool Exists(const char* path) { return ::access(path, F_OK) == 0; }

std::string CheckPermissions(const Machine& /*machine*/) {
  if (::geteuid() == 0) return "root";
  throw Error("opcontrol needs root, and some of these checks do", "run it with sudo");
}

std::string CheckPmu(const Machine& machine) {
  if (machine.timer_is_forced) {
    throw Error("the module was loaded with timer=1", "run opcontrol --deinit");
  }
  if (machine.is_dom0) return machine.xen_cpu_type + ", through xenoprof or vpmu only";
  if (machine.has_pmu) return machine.cpu_type;
  throw Error("the kernel has found no counters, so there are only the timer and software events",
              machine.is_xen_guest()
                  ? "boot Xen with vpmu=on, or be an active PV domain of xenoprof"
                  : "in a virtual machine, give it a PMU, as with QEMU's -cpu host,pmu=on");
}

std::string CheckPerf(const Machine& /*machine*/) {
  const PerfEvent unused(PerfEvent::Sampling(Event{}, 1), "the timer", {}, std::nullopt,
                         OnlineCpus().front());
  return "this kernel and all its processes";
}

std::string CheckKernelSymbols(const Machine& /*machine*/) {
  std::ifstream symbols("/proc/kallsyms");
  if (!symbols) throw Error("there is no /proc/kallsyms", "give --vmlinux and --kernel-range");
  for (std::string address, rest; symbols >> address && std::getline(symbols, rest);) {
    if (ParseNumber(address, 16).value_or(0) != 0) return "from /proc/kallsyms";
  }
  throw Error("/proc/kallsyms hides its addresses",
              "run as root, with the sysctl kernel.kptr_restrict below 2");
}

std::string CheckModule(const Machine& machine) {
  if (machine.has_module) return "loaded";
  throw Error(machine.is_xen_pv ? "not loaded, so xenoprof's samples name no process"
                                : "not loaded, and only a Xen PV domain needs it",
              "install oprofile.ko with DKMS, and run opcontrol --init");
}

std::string CheckXen(const Machine& machine) {
  if (machine.xen_version.empty()) {
    throw Error("so there are no sources poll, xenoprof and vpmu",
                "boot this system as Xen's dom0");
  }
  return fmt::format("version {}, {} {}", machine.xen_version,
                     machine.is_xen_pv ? "PV" : "PVH or HVM", machine.is_dom0 ? "dom0" : "guest");
}

std::string CheckKvm(const Machine& machine) {
  if (machine.has_kvm) return "its guests can be profiled";
  throw Error("so there are no KVM guests", "load kvm_intel, kvm_amd or kvm_hv");
}

std::string CheckKvmExits(const Machine& /*machine*/) {
  KvmHost::OfThisMachine([](const std::string&) {}).open_exits();
  return "for guests that perf gets no samples of";
}

std::size_t CountGuests(Hypervisor& xen) {
  std::vector<Hypervisor::Domain> guests;
  if (const int cause = xen.ListDomains(guests)) {
    throw SystemError(cause, "cannot list Xen's domains",
                      "rebuild the Xen plug-in for the running Xen release");
  }
  return guests.size();
}

std::string CheckPoll(const Machine& /*machine*/) {
  return fmt::format("any guest, on the timer; {} exist", CountGuests(*LoadHypervisor()));
}

std::string CheckXenoprof(const Machine& machine) {
  constexpr unsigned kFirstZen = 0x17;
  if (!machine.is_xen_pv) throw Error("it needs a PV dom0", "boot Xen with dom0=pv");
  if (const int cause = xenoprof::Probe(*LoadHypervisor())) {
    throw xenoprof::Refusal(xenoprof::Op::kInit, cause);
  }
  const bool is_amd = HasStaleHvmAddresses(machine.xen_cpu_type);
  if (is_amd && ReadCpuIdentity().family >= kFirstZen) {
    throw Error("it does not support AMD Zen", "use vpmu");
  }
  if (!is_amd && !machine.pmu_mode.empty() && machine.pmu_mode != "off") {
    throw Error("Xen's vPMU holds the counters", "use vpmu, or boot Xen without that option");
  }
  return fmt::format("Xen has it; {}", kUntried);
}

std::string CheckVpmu(const Machine& machine) {
  if (std::optional<Error> obstacle = VpmuObstacle(machine)) throw std::move(*obstacle);
  const std::unique_ptr<Hypervisor> xen = LoadHypervisor();
  RequirePinnedDom0(*xen, OnlineCpus());
  LoadPmuTagger();
  if (machine.pmu_mode == "all" || CountGuests(*xen) == 0)
    return fmt::format("set up; {}", kUntried);
  return fmt::format("set up, unless a guest was created before all was written to {}",
                     kPmuModeFile);
}

std::string CheckXenSymbols(const Machine& /*machine*/) {
  if (Exists("/proc/xen/xensyms")) return "from /proc/xen/xensyms";
  throw Error("there is no /proc/xen/xensyms", "mount -t xenfs xenfs /proc/xen, or give --xen");
}

std::string CheckInvitation(const Machine& /*machine*/) {
  if (LoadXenStore()->Read(active::kInvitationKey)) return "dom0 has listed this guest";
  throw Error("dom0 has not listed this guest",
              "run opcontrol --start-daemon --active-domains=NAME there");
}

}  // namespace

std::vector<std::string> CheckMachine(const Machine& machine) {
  std::vector<std::string> lines;
  const auto check = [&](const char* subject, std::string (*look)(const Machine&)) {
    std::string verdict;
    try {
      verdict = "yes  " + look(machine);
    } catch (const Error& obstacle) {
      verdict = "no   " + obstacle.Describe();
    }
    lines.push_back(fmt::format("{:<16} {}", subject, verdict));
  };
  check("Permissions", CheckPermissions);
  check("PMU", CheckPmu);
  check("Kernel symbols", CheckKernelSymbols);
  check("Module", CheckModule);
  check("Source perf", CheckPerf);
  if (!machine.is_dom0) check("KVM", CheckKvm);
  if (machine.has_kvm) check("Source kvm-exit", CheckKvmExits);
  check("Xen", CheckXen);
  if (machine.is_xen_guest()) check("Active domain", CheckInvitation);
  if (machine.is_dom0) {
    check("Xen symbols", CheckXenSymbols);
    check("Source poll", CheckPoll);
    check("Source xenoprof", CheckXenoprof);
    check("Source vpmu", CheckVpmu);
  }
  return lines;
}

}  // namespace op
