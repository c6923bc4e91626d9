// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libop/platform/source_choice.h"
#include "oprofiled/ocount/domains.h"

namespace op {

// Refuses what can be sampled but not counted. Throws Error.
std::vector<Event> ResolveForCounting(const std::vector<EventSpec>& specs,
                                      const EventCatalog& catalog, const EventCatalog::Rules& rules,
                                      const Notify& notify);

struct MeterRequest {
  std::vector<std::string> domains;
  std::vector<std::string> events;  // none for cycles and instructions, where they can be had
  SourceChoice source = SourceChoice::kAuto;
};

struct Metering {
  EventCatalog catalog;
  std::vector<std::string> labels;
  std::vector<Event> events;
  std::unique_ptr<DomainMeter> meter;
};

// The meter for this machine's hypervisor. Throws Error.
Metering OpenMeter(const Machine& machine, const MeterRequest& request, const Notify& notify);

}  // namespace op
