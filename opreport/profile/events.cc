// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/events.h"

#include <algorithm>

#include <fmt/core.h>

namespace op::report {

SampledEvent SampledEvent::Of(const SelectedFile& file) {
  SampledEvent event{file.path().event, file.path().unit_mask, file.path().count};
  if (const auto& manifest = file.session->manifest(); manifest && event.is_timer()) {
    event.timer_hz = manifest->timer_hz;
  }
  return event;
}

std::string SampledEvent::Key() const { return fmt::format("{}.{}.{}", name, count, unit_mask); }

double SampledEvent::Period() const {
  if (!is_timer()) return count;
  return timer_hz != 0 ? 1.0 / timer_hz : 0;
}

std::string SampledEvent::LabelAmong(const std::set<SampledEvent>& all) const {
  if (std::ranges::count(all, name, &SampledEvent::name) < 2) return name;
  return is_timer() ? fmt::format("{}:{}Hz", name, timer_hz)
                    : fmt::format("{}:{}:{:#x}", name, count, unit_mask);
}

std::set<SampledEvent> EventsOf(const Selection& selection) {
  std::set<SampledEvent> events;
  for (const SelectedFile& file : selection.files()) events.insert(SampledEvent::Of(file));
  return events;
}

}  // namespace op::report
