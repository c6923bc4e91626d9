// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "opreport/select/locator.h"

namespace op::report {

// Where the source files are now, and which of them are wanted.
struct SourceFinder {
  Words search_dirs;
  Words base_dirs;  // what the search folders stand for in the recorded names
  Words include;    // patterns for a file's name, or that of any folder above it
  Words exclude;

  // Both take its name in the debug information of an image, and that image's locator.
  // The result need not exist. A guest's file keeps its name.
  std::string Locate(const std::string& name, const Locator& locator) const;
  // A guest's names lead only to files within --search-dirs and its roots. Throws Error.
  std::string Read(const std::string& name, const Locator& locator) const;
  bool Wants(const std::string& path) const;

 private:
  std::string WithoutBase(const std::string& name) const;
};

}  // namespace op::report
