// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "opreport/profile/columns.h"

namespace op::report {

// The processor that a report's samples came from.
struct CpuIdentity {
  std::string type;  // such as i386/skylake
  std::string long_name;
  double mhz = 0;  // 0 if unknown
};

CpuIdentity CpuOf(const Column& column);
bool IsTimer(const Column& column);

// The lines that start a text report: the CPU, the events, and what each column holds.
Words HeadingLines(const Columns& columns);

}  // namespace op::report
