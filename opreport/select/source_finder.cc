// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/source_finder.h"

#include <fnmatch.h>

#include <algorithm>

#include "libop/base/text.h"
#include "opreport/select/paths.h"

namespace op::report {
namespace {

bool AnyFits(const Words& patterns, const std::string& path) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    const auto fits = [&](std::string_view part) {
      return !part.empty() && ::fnmatch(pattern.c_str(), std::string(part).c_str(), 0) == 0;
    };
    if (pattern.find('/') != std::string::npos) return fits(path);
    return std::ranges::any_of(Split(path, '/'), fits);
  });
}

}  // namespace

std::string SourceFinder::Locate(const std::string& name) const {
  std::string relative = name;
  for (const std::string& base : base_dirs) {
    const std::string prefix = name.starts_with(base) ? base : RealPath(base);
    if (name.starts_with(prefix)) {
      relative = name.substr(prefix.size());
      break;
    }
  }
  for (const std::string& folder : search_dirs) {
    const std::string path = (folder + '/').append(relative);
    if (IsRegularFile(path)) return RealPath(path);
  }
  return RealPath(name);
}

bool SourceFinder::Wants(const std::string& path) const {
  return !AnyFits(exclude, path) && (include.empty() || AnyFits(include, path));
}

}  // namespace op::report
