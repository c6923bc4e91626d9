// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "libop/events/event.h"
#include "oprofiled/source/xenoprof/abi.h"

namespace op {

// How xenoprof is told to count an event. Throws Error, naming the event, if it cannot.
xenoprof::Counter XenoprofCounterFor(const Event& event);

}  // namespace op
