// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "oprofiled/recording.h"
#include "oprofiled/source/perf/perf_config.h"

namespace op {

// The sources on Xen's counters, and the one that leads active domains, if the recording has any.
// One that follows processes itself takes the events out of `perf`. Throws Error.
Sources OpenXenSources(const Recording& recording, PerfConfig& perf, const Notify& notify);

// Undoes what a recorder that was killed has left in the hypervisor, if it has. Throws Error.
void ReleaseXenAfterCrash();

}  // namespace op
