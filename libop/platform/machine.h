// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

namespace op {

// What this machine offers a profiler. Probing changes nothing and needs no privilege.
struct Machine {
  bool has_pmu = false;  // perf can sample on hardware counters
  bool is_dom0 = false;
  std::string cpu_type;  // the event table for perf: "timer" if it can sample no hardware event
  std::string cpu_model;
  double cpu_mhz = 0;
  std::string kernel_release;
  std::string boot_id;
  std::string xen_cpu_type;  // in dom0, the event table for Xen's counters

  // For a recording of the whole machine.
  const std::string& system_cpu_type() const {
    return xen_cpu_type.empty() ? cpu_type : xen_cpu_type;
  }
};

Machine ProbeMachine();

}  // namespace op
