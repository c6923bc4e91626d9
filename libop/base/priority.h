// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

namespace op {

// Lets this thread, and those that it starts later, go before ordinary programs. Among thousands of
// busy threads, its turn would otherwise come only after the buffers have overflowed. It does
// nothing without the right to, or if the user has chosen a nice value.
void RaisePriority();
// Takes that back from this thread, and so from what it starts later.
void DropRaisedPriority();

}  // namespace op
