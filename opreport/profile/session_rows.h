// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "opreport/profile/row_set.h"

namespace op::report {

// Makes rows of the sessions of OProfile and of format 1. Those keep a sample's time, its task and
// its stack in separate files, which cannot be joined, so a report says which it needs. All rows
// have their domain and their measure. Except by time, the totals are those of the sample files:
// what a side file does not explain is a row in which that part is unknown.

// With the layer, and the guest that the host was working for.
RowSet RowsByLayer(const Selection& selection);
// The same with the time. Throws Error if a session has no timeline.
RowSet RowsByTime(const Selection& selection);
// With the task, and whether it was in its own code.
RowSet RowsByTask(const Selection& selection);
// With the stack, and what is known of the process.
RowSet RowsByStack(Selection& selection);

// As far as its image's name tells.
Layer LayerOf(const SelectedFile& file);

}  // namespace op::report
