// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

namespace op {

// Whether perf can give the build IDs of mappings, and keeps them to the listener that asked. From
// Linux 5.12 until it was fixed, the mark for one leaks into the records of other listeners, such
// as a `perf record`, which then misread them. Vendors backport the fix, so this tries it, on a
// mapping that only this thread's listeners see.
bool CanAskForBuildIds();

}  // namespace op
