// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

namespace op {

// What this machine offers a profiler. Probing changes nothing and needs no privilege.
struct Machine {
  bool has_pmu = false;  // perf can sample on hardware counters
  bool is_dom0 = false;
  std::string cpu_type;  // the event table in force: "timer" if no hardware event can be sampled
  std::string cpu_model;
  double cpu_mhz = 0;
  std::string kernel_release;
  std::string boot_id;
};

Machine ProbeMachine();

bool ProbePmu();
std::string EffectiveCpuType();

}  // namespace op
