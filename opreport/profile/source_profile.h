// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <string>
#include <vector>

#include "opreport/profile/symbol_profile.h"

namespace op::report {

// The samples of one source file, from whichever images its code went into.
struct SourceFile {
  std::string name;  // as the debug information gives it
  Counts counts;
  const Image* image = nullptr;  // the first of them
  std::map<unsigned, Counts> lines;
  std::multimap<unsigned, const SymbolRow*> symbols;  // by the line that they start on
};

// From a profile with details and lines. The hottest come first, and those under `threshold`
// percent are left out.
std::vector<SourceFile> GroupBySourceFile(const SymbolProfile& profile, double threshold,
                                          const Columns& columns);

}  // namespace op::report
