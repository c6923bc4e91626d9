// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/platform/machine.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include <boost/filesystem/directory.hpp>
#include <boost/filesystem/operations.hpp>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/events/cpu_identity.h"

namespace op {
namespace {

constexpr const char* kTimerParameter = "/sys/module/oprofile/parameters/timer";

std::string ReadLine(const fs::path& path) {
  return std::string(Trim(TryReadFile(path).value_or("")));
}

bool ProbeDom0() {
  constexpr std::uint64_t kDom0Feature = 1 << 11;  // XENFEAT_dom0
  if (ReadLine("/sys/hypervisor/type") != "xen") return false;
  const auto features = ParseNumber(ReadLine("/sys/hypervisor/properties/features"), 16);
  return (features.value_or(0) & kDom0Feature) != 0 ||
         ReadLine("/proc/xen/capabilities").find("control_d") != std::string::npos;
}

// A core PMU is called "cpu", or lists the CPUs that it serves (hybrid x86, Arm).
bool ProbePmu() {
  boost::system::error_code ignored;
  for (const fs::directory_entry& device :
       fs::directory_iterator("/sys/bus/event_source/devices", ignored)) {
    if (device.path().filename() == "cpu" || fs::exists(device.path() / "cpus", ignored)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool Machine::xen_is_at_least(int minor) const {
  const std::vector<std::string_view> numbers = Split(xen_version, '.');
  return numbers.front() != "4" || ParseNumber<int>(numbers.back()).value_or(0) >= minor;
}

Machine ProbeMachine() {
  const CpuIdentity cpu = ReadCpuIdentity();
  utsname system{};
  ::uname(&system);
  Machine machine{.has_pmu = ProbePmu(),
                  .is_dom0 = ProbeDom0(),
                  .cpu_model = cpu.model_name,
                  .cpu_mhz = cpu.mhz,
                  .kernel_release = system.release,
                  .boot_id = ReadLine("/proc/sys/kernel/random/boot_id")};
  // Under Xen the counters are the hypervisor's.
  machine.cpu_type = machine.has_pmu && !machine.is_dom0 ? CpuTypeOf(cpu) : "timer";
  if (machine.is_dom0) machine.xen_cpu_type = CpuTypeOf(cpu);
  machine.has_kvm = ::access("/sys/class/misc/kvm", F_OK) == 0;
  machine.has_power_kvm = ::access("/sys/module/kvm_hv", F_OK) == 0;
  machine.kvm_lends_pmu = ReadLine("/sys/module/kvm_intel/parameters/enable_mediated_pmu") == "Y" ||
                          ReadLine("/sys/module/kvm_amd/parameters/enable_mediated_pmu") == "Y";
  machine.cpus = static_cast<std::uint32_t>(std::max(1L, ::sysconf(_SC_NPROCESSORS_ONLN)));
  machine.max_sample_rate =
      ParseNumber<std::uint32_t>(ReadLine("/proc/sys/kernel/perf_event_max_sample_rate"))
          .value_or(0);
  machine.has_btf = ::access("/sys/kernel/btf/vmlinux", F_OK) == 0;
  machine.has_module = ::access(kTimerParameter, F_OK) == 0;
  if (ReadLine("/sys/hypervisor/type") == "xen") {
    machine.xen_version =
        ReadLine("/sys/hypervisor/version/major") + "." + ReadLine("/sys/hypervisor/version/minor");
    machine.is_xen_pv = ReadLine("/sys/hypervisor/guest_type") == "PV";
    machine.pmu_mode = ReadLine(kPmuModeFile);
    // A Xen that was booted without its vPMU refuses to tell the mode.
    if (machine.pmu_mode.empty() && ::access(kPmuModeFile, F_OK) == 0) machine.pmu_mode = "off";
    // Up to Linux 5.11, the name may be that of OProfile's own driver.
    if (machine.is_xen_pv) machine.has_module = ::access("/dev/oprofile-xen", F_OK) == 0;
  }
  return machine;
}

Machine ProbeMachineForOpcontrol() {
  Machine machine = ProbeMachine();
  if (ParseNumber<int>(ReadLine(kTimerParameter)).value_or(0) == 0) return machine;
  machine.timer_is_forced = true;
  machine.has_pmu = false;
  machine.cpu_type = "timer";
  machine.xen_cpu_type.clear();
  return machine;
}

}  // namespace op
