// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "libop/base/files.h"

namespace op {

// "0-3,8", as the kernel and users write it. Sorted, with no repeats; nothing if it is malformed.
std::optional<std::vector<std::uint32_t>> ParseCpuList(std::string_view text);

// Throws Error.
std::vector<std::uint32_t> OnlineCpus();

// A hybrid processor has a PMU for each kind of core, and an event counts only on the one it names.
class CoreKinds {
 public:
  explicit CoreKinds(const fs::path& devices = "/sys/bus/event_source/devices");

  bool is_hybrid() const { return !pmus_.empty(); }
  // Makes a hardware event name the PMU of that CPU.
  void Direct(perf_event_attr& attributes, std::uint32_t cpu) const;

 private:
  struct Pmu {
    std::uint32_t type;
    bool is_x86;
  };

  std::map<std::uint32_t, Pmu> pmus_;  // by CPU; empty if all cores are alike
};

}  // namespace op
