// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/format/cpu_type.h"

#include <algorithm>

namespace op {
namespace {

constexpr std::uint32_t kNone = CpuType::kNoNumber;
constexpr std::uint32_t kLastNumberOf095 = 57;

// OProfile 1.0 dropped some types and renumbered the rest.
constexpr CpuType kCpuTypes[] = {
    {"i386/ppro", "Pentium Pro", 0, 0, 2},
    {"i386/pii", "PII", 1, 1, 2},
    {"i386/piii", "PIII", 2, 2, 2},
    {"i386/athlon", "Athlon", 3, 3, 4},
    {"timer", "CPU with timer interrupt", 4, 4, 1},
    {"rtc", "CPU with RTC device", 5, kNone, 1},
    {"i386/p4", "P4 / Xeon", 6, 5, 8},
    {"ia64/ia64", "IA64", 7, kNone, 4},
    {"ia64/itanium", "Itanium", 8, kNone, 4},
    {"ia64/itanium2", "Itanium 2", 9, kNone, 4},
    {"x86-64/hammer", "AMD64 processors", 10, 6, 4},
    {"i386/p4-ht", "P4 / Xeon with 2 hyper-threads", 11, 7, 4},
    {"alpha/ev4", "Alpha EV4", 12, kNone, 2},
    {"alpha/ev5", "Alpha EV5", 13, kNone, 3},
    {"alpha/pca56", "Alpha PCA56", 14, kNone, 3},
    {"alpha/ev6", "Alpha EV6", 15, kNone, 2},
    {"alpha/ev67", "Alpha EV67", 16, 8, 20},
    {"i386/p6_mobile", "Pentium M (P6 core)", 17, 9, 2},
    {"arm/xscale1", "ARM/XScale PMU1", 18, 10, 3},
    {"arm/xscale2", "ARM/XScale PMU2", 19, 11, 5},
    {"ppc64/power4", "ppc64 POWER4", 20, 12, 8},
    {"ppc64/power5", "ppc64 POWER5", 21, 13, 6},
    {"ppc64/power5+", "ppc64 POWER5+", 22, 14, 6},
    {"ppc64/970", "ppc64 970", 23, 15, 8},
    {"mips/20K", "MIPS 20K", 24, 16, 1},
    {"mips/24K", "MIPS 24K", 25, 17, 2},
    {"mips/25K", "MIPS 25K", 26, 18, 2},
    {"mips/34K", "MIPS 34K", 27, 19, 2},
    {"mips/5K", "MIPS 5K", 28, 20, 2},
    {"mips/r10000", "MIPS R10000", 29, 21, 2},
    {"mips/r12000", "MIPS R12000", 30, 22, 4},
    {"mips/rm7000", "QED RM7000", 31, 23, 1},
    {"mips/rm9000", "PMC-Sierra RM9000", 32, 24, 2},
    {"mips/sb1", "Sibyte SB1", 33, 25, 4},
    {"mips/vr5432", "NEC VR5432", 34, 26, 2},
    {"mips/vr5500", "NEC VR5500", 35, 27, 2},
    {"ppc/e500", "e500", 36, 28, 4},
    {"ppc/e500v2", "e500v2", 37, 29, 4},
    {"i386/core", "Core Solo / Duo", 38, 30, 2},
    {"ppc/7450", "PowerPC G4", 39, 31, 6},
    {"i386/core_2", "Core 2", 40, 32, 2},
    {"ppc64/power6", "ppc64 POWER6", 41, 33, 4},
    {"ppc64/970MP", "ppc64 970MP", 42, 34, 8},
    {"ppc64/cell-be", "ppc64 Cell Broadband Engine", 43, kNone, 8},
    {"x86-64/family10", "AMD64 family10", 44, 35, 4},
    {"ppc64/pa6t", "ppc64 PA6T", 45, kNone, 6},
    {"arm/mpcore", "ARM 11MPCore", 46, 36, 2},
    {"arm/armv6", "ARM V6 PMU", 47, 37, 3},
    {"ppc64/power5++", "ppc64 POWER5++", 48, 38, 6},
    {"ppc/e300", "e300", 49, 39, 4},
    {"avr32", "AVR32", 50, kNone, 3},
    {"arm/armv7", "ARM Cortex-A8", 51, 40, 5},
    {"i386/arch_perfmon", "Intel Architectural Perfmon", 52, 41, 4},
    {"x86-64/family11h", "AMD64 family11h", 53, 42, 4},
    {"ppc64/power7", "ppc64 POWER7", 54, 43, 6},
    {"ppc64/ibm-compat-v1", "ppc64 compat version 1", 55, kNone, 4},
    {"i386/core_i7", "Intel Core/i7", 56, 44, 4},
    {"i386/atom", "Intel Atom", 57, 45, 2},
    {"mips/loongson2", "Loongson2", 58, 46, 2},
    {"i386/nehalem", "Intel Nehalem microarchitecture", 59, 47, 4},
    {"arm/armv7-ca9", "ARM Cortex-A9", 60, 48, 7},
    {"mips/74K", "MIPS 74K", 61, 49, 4},
    {"mips/1004K", "MIPS 1004K", 62, 50, 2},
    {"x86-64/family12h", "AMD64 family12h", 63, 51, 4},
    {"x86-64/family14h", "AMD64 family14h", 64, 52, 4},
    {"x86-64/family15h", "AMD64 family15h", 65, 53, 6},
    {"i386/westmere", "Intel Westmere microarchitecture", 66, 54, 4},
    {"arm/armv7-scorpion", "ARMv7 Scorpion", 67, 55, 5},
    {"arm/armv7-scorpionmp", "ARMv7 ScorpionMP", 68, 56, 5},
    {"i386/sandybridge", "Intel Sandy Bridge microarchitecture", 69, 57, 8},
    {"tile/tile64", "TILE64", 70, 58, 2},
    {"tile/tilepro", "TILEPro", 71, 59, 4},
    {"tile/tilegx", "TILE-GX", 72, 60, 4},
    {"s390/z10", "IBM System z10", 73, 61, 1},
    {"s390/z196", "IBM zEnterprise z196", 74, 62, 1},
    {"i386/ivybridge", "Intel Ivy Bridge microarchitecture", 75, 63, 8},
    {"arm/armv7-ca5", "ARM Cortex-A5", 76, 64, 3},
    {"arm/armv7-ca7", "ARM Cortex-A7", 77, 65, 5},
    {"arm/armv7-ca15", "ARM Cortex-A15", 78, 66, 7},
    {"i386/haswell", "Intel Haswell microarchitecture", 79, 67, 4},
    {"s390/zEC12", "IBM zEnterprise EC12", 80, 68, 1},
    {"x86-64/generic", "AMD64 generic", 81, 69, 4},
    {"ppc64/architected_events_v1", "IBM Power Architected Events V1", 82, 70, 6},
    {"ppc64/power8", "ppc64 POWER8", 83, 71, 6},
    {"ppc/e500mc", "e500mc", kNone, 72, 4},
    {"ppc/e6500", "e6500", kNone, 73, 6},
    {"i386/silvermont", "Intel Silvermont microarchitecture", kNone, 74, 2},
    {"arm/armv7-krait", "ARMv7 Krait", kNone, 75, 5},
    {"arm/armv8-xgene", "APM X-Gene", kNone, 76, 6},
    {"i386/broadwell", "Intel Broadwell microarchitecture", kNone, 77, 4},
    {"arm/armv8-ca57", "ARM Cortex-A57", kNone, 78, 6},
    {"arm/armv8-ca53", "ARM Cortex-A53", kNone, 79, 6},
    {"i386/skylake", "Intel Skylake microarchitecture", kNone, 80, 4},
    {"i386/goldmont", "Intel Goldmont microarchitecture", kNone, 81, 4},
    {"i386/goldmontplus", "Intel Goldmont Plus microarchitecture", kNone, 82, 4},
    {"s390/z13", "IBM z13", kNone, 83, 1},
    {"arm/armv7-ca17", "ARM Cortex-A17", kNone, 84, 7},
    {"ppc64/power9", "ppc64 POWER9", kNone, 85, 6},
    {"i386/knightslanding", "Intel Knights Landing", kNone, 86, 4},
    {"arm/armv8-thunderx2", "Cavium ThunderX2", kNone, 87, 6},
    // OProfile has none of these.
    {"i386/skylake_server", "Intel Skylake server microarchitecture", kNone, kNone, 4},
    {"i386/icelake", "Intel Ice Lake microarchitecture", kNone, kNone, 8},
    {"i386/icelake_server", "Intel Ice Lake server microarchitecture", kNone, kNone, 8},
    {"i386/sapphirerapids", "Intel Sapphire Rapids microarchitecture", kNone, kNone, 8},
    {"i386/tremont", "Intel Tremont microarchitecture", kNone, kNone, 4},
    {"x86-64/zen1", "AMD Zen", kNone, kNone, 6},
    {"x86-64/zen2", "AMD Zen 2", kNone, kNone, 6},
    {"x86-64/zen3", "AMD Zen 3", kNone, kNone, 6},
    {"x86-64/zen4", "AMD Zen 4", kNone, kNone, 6},
    {kGenericCpuType, "CPU with generic events", kNone, kNone, 6},
};

std::uint32_t NumberIn(FileVersion version, const CpuType& type) {
  return version == FileVersion::k14 ? type.number_1x : type.number_09x;
}

std::uint32_t NumberKnownToAllReaders(std::string_view name, FileVersion version) {
  const CpuType* const type = FindCpuType(name);
  if (type == nullptr) return kNone;
  const std::uint32_t number = NumberIn(version, *type);
  if (version == FileVersion::k095 && number > kLastNumberOf095) return kNone;
  // OProfile 1.1 rotated Broadwell and two ARM types, and kept the version.
  return version == FileVersion::k14 && number >= 76 && number <= 78 ? kNone : number;
}

}  // namespace

std::span<const CpuType> AllCpuTypes() { return kCpuTypes; }

const CpuType* FindCpuType(std::string_view name) {
  const CpuType* const found = std::ranges::find(kCpuTypes, name, &CpuType::name);
  return found != std::end(kCpuTypes) ? found : nullptr;
}

const CpuType* FindCpuType(FileVersion version, std::uint32_t number) {
  const CpuType* const found = std::ranges::find(
      kCpuTypes, number, [version](const CpuType& type) { return NumberIn(version, type); });
  return number != kNone && found != std::end(kCpuTypes) ? found : nullptr;
}

std::uint32_t HeaderCpuNumber(std::string_view cpu_type, FileVersion version) {
  const std::uint32_t own = NumberKnownToAllReaders(cpu_type, version);
  if (own != kNone) return own;
  // OProfile 1.x calls the server parts i386/skylake too.
  if (cpu_type == "i386/skylake_server") return HeaderCpuNumber("i386/skylake", version);
  if (cpu_type.starts_with("i386/")) return NumberKnownToAllReaders("i386/arch_perfmon", version);
  if (cpu_type.starts_with("x86-64/")) return NumberKnownToAllReaders("x86-64/generic", version);
  return kNone;
}

}  // namespace op
