// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "opreport/profile/symbol_profile.h"

namespace op::report {

// How each symbol's share of the samples changed from an old profile to a new one.
struct Difference {
  struct Row {
    enum class Presence : std::uint8_t { kBoth, kOnlyNew, kOnlyOld };

    Function function;
    Counts counts;  // the new ones, if there are any
    Presence presence = Presence::kBoth;
    std::vector<double> changes;  // in percent of the old share; infinite if that was 0
  };

  Counts totals;  // of the new profile
  std::vector<Row> rows;
};

// Throws Error unless the columns of one mean the same as those of the other.
void RequireComparable(const Columns& old_columns, const Columns& new_columns);

// Leaves out the symbols whose first column changed by less than `threshold` percent. With
// `by_domain`, only symbols of domains with the same name are paired.
Difference Compare(const SymbolProfile& old_profile, const SymbolProfile& new_profile,
                   double threshold, bool by_domain);

}  // namespace op::report
