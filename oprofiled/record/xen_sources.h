// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "oprofiled/record/recording.h"
#include "oprofiled/source/perf/perf_config.h"
#include "oprofiled/xen/counter_source.h"

namespace op {

// The sources on Xen's counters, and the one that leads active domains, if the recording has any.
// One that follows processes itself takes the events out of `perf`. Throws Error.
Sources OpenXenSources(const Recording& recording, PerfConfig& perf, const Notify& notify);

// Just the counters of a plan that has them, for samples that need no names. Throws Error.
std::unique_ptr<XenCounterSource> OpenXenCounters(const SourcePlan& plan, const GuestList& guests,
                                                  const Notify& notify);

// Undoes what a recorder that was killed has left in the hypervisor, if it has. Throws Error.
void ReleaseXenAfterCrash();

}  // namespace op
