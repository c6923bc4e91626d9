// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/row_set.h"

#include <algorithm>

namespace op::report {

Measure MeasureOf(const SelectedFile& file) {
  Measure measure{file.path().event, file.path().unit_mask, file.path().count};
  if (const auto& manifest = file.session->manifest(); manifest && measure.is_timer())
    measure.timer_hz = manifest->timer_hz;
  return measure;
}

std::set<Measure> MeasuresOf(const Selection& selection) {
  std::set<Measure> measures;
  for (const SelectedFile& file : selection.files()) measures.insert(MeasureOf(file));
  return measures;
}

RowSet::RowSet(const Selection& selection) {
  std::ranges::copy(MeasuresOf(selection), std::back_inserter(measures_));
}

DomainId RowSet::IdOf(const Domain& domain) {
  const auto [entry, is_new] =
      ids_.try_emplace(domain, DomainId::Guest(static_cast<std::uint32_t>(domains_.size())));
  if (is_new) domains_.push_back(&entry->first);
  return entry->second;
}

std::uint32_t RowSet::NumberOf(const Measure& measure) const {
  return static_cast<std::uint32_t>(std::ranges::lower_bound(measures_, measure) -
                                    measures_.begin());
}

}  // namespace op::report
