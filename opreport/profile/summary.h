// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "opreport/profile/columns.h"

namespace op::report {

// Samples by application and image. It needs no symbols.
struct Summary {
  struct Part {
    const Image* image;
    Counts counts;
  };
  struct Application {
    const Image* image;
    Counts counts;
    std::vector<Part> parts;  // the application itself is one, even with no samples
  };

  Counts totals;
  std::vector<Application> applications;
};

// Rows fall by their first column, or rise if `reversed`. Those under `threshold` percent of it
// are left out, but count in the totals.
Summary Summarize(const Columns& columns, double threshold, bool reversed);

}  // namespace op::report
