// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "libop/events/event.h"

namespace op {

// Gives each hardware event the lowest of `counters` counters that leaves room for the others, and
// any other event the lowest number that is left. Throws Error if they cannot all count at once.
void AllocateCounters(std::vector<Event>& events, unsigned counters);

}  // namespace op
