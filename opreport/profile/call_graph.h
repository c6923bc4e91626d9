// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <deque>
#include <vector>

#include "opreport/profile/symbol_profile.h"

namespace op::report {

// Each function with those that called it and those that it called.
struct CallGraph {
  struct Arc {
    const Function* other;
    Counts counts;
    bool is_self = false;  // not a call: the function's own samples, listed among its callees
  };
  struct Row {
    Function function;
    Counts counts;
    std::vector<Arc> callers;  // rising by the first column
    std::vector<Arc> callees;  // falling
    Counts caller_totals;      // these two include the arcs under the threshold
    Counts callee_totals;
  };

  Counts totals;
  std::vector<Row> rows;
  std::deque<Function> functions;  // which the arcs point to
};

// `threshold`, in percent, applies to the functions and to the arcs of each.
CallGraph BuildCallGraph(const Columns& columns, const SymbolFilter& filter, double threshold,
                         Symbolizer& symbolizer, const Feedback& feedback);

// The two ends of an arc in a call-graph file.
struct ArcEnd {
  std::uint64_t key;
  KeyOrigin origin;
};
ArcEnd CallerOf(const SelectedFile& file, const SampleNode& arc);
ArcEnd CalleeOf(const SelectedFile& file, const SampleNode& arc);

}  // namespace op::report
