// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "oprofiled/daemon/options.h"

namespace op {

// In a guest that dom0 has listed in --active-domains, changes the options to what dom0 asks for.
// Throws Error.
void AcceptInvitation(DaemonOptions& options, const Machine& machine, const Notify& notify);

}  // namespace op
