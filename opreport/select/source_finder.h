// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "opreport/select/profile_spec.h"

namespace op::report {

// Where the source files are now, and which of them are wanted.
struct SourceFinder {
  Words search_dirs;
  Words base_dirs;  // what the search folders stand for in the recorded names
  Words include;    // patterns for a file's name, or that of any folder above it
  Words exclude;

  // From its name in the debug information. The result need not exist.
  std::string Locate(const std::string& name) const;
  bool Wants(const std::string& path) const;
};

}  // namespace op::report
