// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "libop/events/catalog.h"

namespace op {

// A catalog's events in the two layouts of OProfile's ophelp, which scripts and IDEs parse.
std::string ListEventsAsText(const EventCatalog& catalog);
std::string ListEventsAsXml(const EventCatalog& catalog);

// "cpu-clock, task-clock, ..."
std::string SoftwareEventNames();

}  // namespace op
