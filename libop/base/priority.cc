// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/priority.h"

#include <sys/resource.h>

namespace op {

// Not a real-time class, in which a recorder that falls behind would take a CPU for itself.
void RaisePriority() {
  if (::getpriority(PRIO_PROCESS, 0) == 0) ::setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

void DropRaisedPriority() {
  if (::getpriority(PRIO_PROCESS, 0) == PRIO_MIN) ::setpriority(PRIO_PROCESS, 0, 0);
}

}  // namespace op
