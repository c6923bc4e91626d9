// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string_view>

#include "libop/events/event_table.h"

namespace op {

// The events that libpfm4 has for a type of CPU, which need not be this machine's. Empty if it has
// none, or if the library was left out of the build.
// The first call briefly changes the environment, so make it before starting threads.
EventTable ReadPfmTable(std::string_view cpu_type);

}  // namespace op
