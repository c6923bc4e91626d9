// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "opreport/profile/call_graph.h"
#include "opreport/profile/difference.h"
#include "opreport/profile/summary.h"
#include "opreport/profile/symbol_profile.h"
#include "opreport/render/output.h"

namespace op::report {

// opreport's tables, laid out to the byte as OProfile did, because scripts parse them.

struct TextOptions {
  bool headings = true;
  bool whole_paths = false;
  bool global_percent = false;  // nested rows are shares of everything, not of their parent
  bool addresses = false;
  bool lines = false;
  bool accumulated = false;
  bool applications = false;  // there are several, so each row must name its own
  bool domains = false;       // the same for sessions of several domains
};

void RenderSummary(const Summary& summary, const Columns& columns, const TextOptions& options,
                   Output& out);
// With the addresses in each symbol, if the profile has them.
void RenderSymbols(const SymbolProfile& profile, const Columns& columns, const TextOptions& options,
                   Output& out);
void RenderCallGraph(const CallGraph& graph, const Columns& columns, const TextOptions& options,
                     Output& out);
void RenderDifference(const Difference& difference, const Columns& columns,
                      const TextOptions& options, Output& out);

// How many hex digits the addresses of these rows get.
template <typename Row>
int AddressWidth(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    if (row.function.address >> 32 != 0) return 16;
  }
  return 8;
}

}  // namespace op::report
