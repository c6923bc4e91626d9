// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "oprofiled/source/perf/ring.h"

namespace op {

class RingVisitor {
 public:
  virtual ~RingVisitor() = default;
  virtual void OnRecord(std::size_t ring, const PerfRing::Record& record) = 0;
  // The rest of what that ring held has been dropped.
  virtual void OnDamage(std::size_t ring) = 0;
};

// Visits all that the rings hold now, in order of time, and frees its room. A sample is never
// visited before a record that it depends on, such as a mapping made on another CPU.
void MergeRings(std::span<PerfRing* const> rings, RingVisitor& visitor);

}  // namespace op
