// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "libop/platform/source_choice.h"
#include "libop/platform/xen_counters.h"
#include "oprofiled/xen/hypervisor.h"

namespace op {

// What the running Xen says of its counters. It leaves Xen as it was, and a profiler that is
// running undisturbed.
class XenSurvey {
 public:
  // Throws Error if Xen cannot be reached.
  explicit XenSurvey(const Machine& machine);

  const XenFacts& facts() const { return facts_; }
  // Each gives all obstacles at once, so that one reboot can remove them.
  std::vector<Error> AgainstXenoprof() const { return XenoprofObstacles(machine_, facts_); }
  std::vector<Error> AgainstVpmuCounts() const;
  std::vector<Error> AgainstVpmuSamples() const;  // beyond those

  // With no counters chosen yet.
  XenTrial Describe() const;

 private:
  Machine machine_;
  std::unique_ptr<Hypervisor> xen_;
  XenFacts facts_;
};

}  // namespace op
