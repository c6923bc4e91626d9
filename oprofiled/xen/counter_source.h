// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "oprofiled/source/sample_source.h"

namespace op {

// A source on Xen's hardware counters, which can be set up anew while it samples.
class XenCounterSource : public SampleSource {
 public:
  struct Pace {
    std::map<std::uint32_t, std::uint32_t> counts;  // by index in the SourcePlan
    std::set<std::uint32_t> unsampled_cpus;         // where the events only count; only for vpmu

    bool operator==(const Pace&) const = default;
  };

  // Stops the counters, and hands over their last samples. Their totals can still be read.
  virtual void Pause(SampleSink& sink) = 0;
  // Starts them from zero. Throws Error.
  virtual void Resume(const Pace& pace, SampleSink& sink) = 0;
};

}  // namespace op
