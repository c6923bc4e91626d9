// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "libop/base/error.h"
#include "libop/platform/source_choice.h"

namespace op {

// Chooses the sources for this machine. Where that is a question, it first tries whether xenoprof
// delivers. Throws Error.
SourcePlan PlanSources(const Machine& machine, SourceRequest request, const Notify& notify);

// Undoes what a daemon that was killed has left in the hypervisor, if it has. Throws Error.
void ReleaseXenAfterCrash();

}  // namespace op
