// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "opreport/profile/symbol_profile.h"

namespace op::report {

// The counts that opannotate sets beside source lines and instructions.
class Annotation {
 public:
  explicit Annotation(Counts totals);

  // A count and a percentage for each column.
  std::string Figures(const Counts& counts) const;
  // What starts a line, up to its colon. It is blank if there are no samples.
  std::string Margin(const Counts& counts) const;
  const std::string& blank_margin() const { return blank_margin_; }
  // " /* NAME total: FIGURES */"
  std::string SymbolComment(const SymbolRow& row) const;

 private:
  Counts totals_;
  std::string blank_margin_;
};

// The comment that says how an annotated listing was made.
struct ListingNote {
  std::string command_line;
  bool is_assembly = false;
  double threshold = 0;
  Words objdump_arguments;
};
std::string FormatListingNote(const ListingNote& note, const Columns& columns);

}  // namespace op::report
