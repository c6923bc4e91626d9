// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "libop/base/directory.h"

namespace op {

// Leaves in the snapshots of a finished session's kernels only the symbols that its samples and
// callers lie in. A kernel's are megabytes, and would be nearly all of a short session. A recorder
// that adds to the session later writes them whole again. Throws Error.
void TrimSnapshots(const Directory& session);

}  // namespace op
