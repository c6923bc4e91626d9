// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/events/cpu_identity.h"

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/format/cpu_type.h"

namespace op {
namespace {

struct IntelModels {
  std::string_view cpu_type;
  std::array<unsigned, 8> models;  // of family 6; the rest is zero
};

constexpr IntelModels kIntelModels[] = {
    {"i386/core_2", {0x0f, 0x16, 0x17, 0x1d}},
    {"i386/core_i7", {0x1a, 0x1e, 0x1f}},
    {"i386/nehalem", {0x2e}},
    {"i386/westmere", {0x25, 0x2c, 0x2f}},
    {"i386/sandybridge", {0x2a, 0x2d}},
    {"i386/ivybridge", {0x3a, 0x3e}},
    {"i386/haswell", {0x3c, 0x3f, 0x45, 0x46}},
    {"i386/broadwell", {0x3d, 0x47, 0x4f, 0x56}},
    {"i386/skylake", {0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6}},  // with Kaby, Coffee and Comet Lake
    {"i386/skylake_server", {0x55}},                         // with Cascade and Cooper Lake
    {"i386/icelake", {0x7d, 0x7e, 0x8c, 0x8d, 0xa7}},        // with Tiger and Rocket Lake
    {"i386/icelake_server", {0x6a, 0x6c}},
    {"i386/sapphirerapids", {0x8f, 0xcf}},  // with Emerald Rapids
    {"i386/atom", {0x1c, 0x26, 0x27, 0x35, 0x36}},
    {"i386/silvermont", {0x37, 0x4a, 0x4c, 0x4d, 0x5a}},
    {"i386/goldmont", {0x5c, 0x5f}},
    {"i386/goldmontplus", {0x7a}},
    {"i386/tremont", {0x86, 0x96, 0x9c}},
    {"i386/knightslanding", {0x57, 0x85}},
};

std::string_view IntelType(const CpuIdentity& cpu) {
  if (cpu.family == 0xf) return "i386/p4";
  for (const IntelModels& row : kIntelModels) {
    if (cpu.family == 6 && cpu.model != 0 && std::ranges::count(row.models, cpu.model) != 0) {
      return row.cpu_type;
    }
  }
  return "i386/arch_perfmon";
}

std::string_view AmdType(const CpuIdentity& cpu) {
  switch (cpu.family) {
    case 0x0f:
      return "x86-64/hammer";
    case 0x10:
      return "x86-64/family10";
    case 0x11:
      return "x86-64/family11h";
    case 0x12:
      return "x86-64/family12h";
    case 0x14:
      return "x86-64/family14h";
    case 0x15:
      return "x86-64/family15h";
    case 0x17:
      return cpu.model < 0x30 ? "x86-64/zen1" : "x86-64/zen2";
    case 0x18:  // Hygon
      return "x86-64/zen1";
    case 0x19:
      return cpu.model < 0x10 || (cpu.model >= 0x20 && cpu.model < 0x60) ? "x86-64/zen3"
                                                                         : "x86-64/zen4";
    default:
      return "x86-64/generic";
  }
}

double ParseMhz(std::string_view text) {
  double mhz = 0;
  std::from_chars(text.data(), text.data() + text.size(), mhz);
  return mhz;
}

// Skylake, for one, has twice as many with Hyper-Threading off.
unsigned ReportedCounters() {
#if defined(__x86_64__) || defined(__i386__)
  constexpr unsigned kPerformanceMonitoringLeaf = 0xa;
  unsigned eax = 0, unused = 0;
  if (__get_cpuid(kPerformanceMonitoringLeaf, &eax, &unused, &unused, &unused) != 0) {
    return eax >> 8 & 0xff;
  }
#endif
  return 0;
}

}  // namespace

CpuIdentity ParseCpuIdentity(std::string_view cpuinfo) {
  CpuIdentity cpu;
  for (const std::string_view line : SplitLines(cpuinfo.substr(0, cpuinfo.find("\n\n")))) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const std::string_view key = Trim(line.substr(0, colon));
    const std::string_view value = Trim(line.substr(colon + 1));
    if (key == "vendor_id") cpu.vendor = value;
    if (key == "cpu family") cpu.family = ParseNumber<unsigned>(value).value_or(0);
    if (key == "model") cpu.model = ParseNumber<unsigned>(value).value_or(0);
    if (key == "model name" || key == "cpu") cpu.model_name = value;
    if (key == "cpu MHz" || key == "clock") cpu.mhz = ParseMhz(value);
  }
  return cpu;
}

CpuIdentity ReadCpuIdentity() {
  CpuIdentity cpu = ParseCpuIdentity(TryReadFile("/proc/cpuinfo").value_or(""));
  // Where the clock scales, /proc/cpuinfo has only its speed of the moment.
  const std::string top_khz =
      TryReadFile("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq").value_or("");
  if (const auto khz = ParseNumber<unsigned>(Trim(top_khz))) cpu.mhz = *khz / 1000.0;
  cpu.counters = ReportedCounters();
  return cpu;
}

std::string CpuTypeOf(const CpuIdentity& cpu) {
  if (cpu.vendor == "GenuineIntel") return std::string(IntelType(cpu));
  if (cpu.vendor == "AuthenticAMD" || cpu.vendor == "HygonGenuine") {
    return std::string(AmdType(cpu));
  }
  return std::string(kGenericCpuType);
}

}  // namespace op
