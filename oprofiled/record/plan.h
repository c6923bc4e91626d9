// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>

#include "libop/base/error.h"
#include "libop/platform/source_choice.h"
#include "oprofiled/source/sample_source.h"

namespace op {

// Chooses the sources for this machine. Where that is a question, it first tries whether vpmu or
// xenoprof delivers. Throws Error.
SourcePlan PlanSources(const Machine& machine, SourceRequest request, const Notify& notify);

// Why those counters, which nothing is known to stand against, give no samples. It runs them for a
// moment. Nothing if they do.
std::optional<Error> TryXenCounters(XenCounters counters, const Machine& machine);

// Whether a source yields any sample while this thread keeps a CPU busy for a moment.
bool Delivers(SampleSource& source);

}  // namespace op
