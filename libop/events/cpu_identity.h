// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

namespace op {

// What the kernel says of a machine's first processor.
struct CpuIdentity {
  std::string vendor;  // "GenuineIntel", "AuthenticAMD"; empty except on x86
  unsigned family = 0;
  unsigned model = 0;
  std::string model_name;
  double mhz = 0;         // 0 if unknown
  unsigned counters = 0;  // general ones, as an Intel processor reports them; else 0
};

CpuIdentity ReadCpuIdentity();
// From the text of /proc/cpuinfo.
CpuIdentity ParseCpuIdentity(std::string_view cpuinfo);

// The name of a CpuType, for any processor. It says nothing of whether the counters are usable.
std::string CpuTypeOf(const CpuIdentity& cpu);

}  // namespace op
