// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "libop/model/measure.h"
#include "libop/model/row.h"
#include "opreport/select/selection.h"
#include "opreport/symbols/binary.h"

namespace op::report {

Measure MeasureOf(const SelectedFile& file);
std::set<Measure> MeasuresOf(const Selection& selection);

// The rows of a selection, with the tables that their numbers refer to.
class RowSet {
 public:
  struct Code {
    const Image* image;
    KeyOrigin origin;
  };

  explicit RowSet(const Selection& selection);
  RowSet(RowSet&&) = default;

  // Joined sessions can have the same ids for different domains, so the set gives its own.
  DomainId IdOf(const Domain& domain);
  const Domain& domain(DomainId id) const { return *domains_.at(id.number()); }
  // It must be one of the selection's.
  std::uint32_t NumberOf(const Measure& measure) const;
  const std::vector<Measure>& measures() const { return measures_; }

  std::vector<Row> rows;
  std::vector<Code> images;
  std::vector<Frame> frames = {
      Frame()};  // from 1; a caller's offset lies within its call instruction

 private:
  std::vector<Measure> measures_;  // in order
  std::map<Domain, DomainId> ids_;
  std::vector<const Domain*> domains_;
};

}  // namespace op::report
