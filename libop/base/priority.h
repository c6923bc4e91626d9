// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

namespace op {

// Lets this thread, and those that it starts later, go before ordinary programs. Among thousands of
// busy threads, its turn would otherwise come only after the buffers have overflowed. It does
// nothing without the right to, or if the user has chosen a nice value.
void RaisePriority();
// Takes that back from a process that this thread has started, or with 0 from this thread alone.
void DropRaisedPriority(pid_t process = 0);

}  // namespace op
