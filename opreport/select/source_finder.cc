// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/source_finder.h"

#include <fnmatch.h>

#include <algorithm>
#include <functional>

#include "libop/base/files.h"
#include "libop/base/paths.h"
#include "libop/base/text.h"
#include "opreport/select/confined.h"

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

std::string SourceFinder::WithoutBase(const std::string& name) const {
  for (const std::string& base : base_dirs) {
    const std::string prefix = name.starts_with(base) ? base : RealPath(base);
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

std::string SourceFinder::Read(const std::string& name, const Locator& locator) const {
  if (!locator.is_for_guest()) return ReadFile(Locate(name, locator));
  std::vector<std::function<UniqueFd()>> attempts;
  for (const std::string& folder : search_dirs) {
    attempts.emplace_back([&] { return OpenConfined(folder, '/' + WithoutBase(name)); });
  }
  for (const std::string& path : locator.AtPath('/' + name)) {
    attempts.emplace_back([&, path] { return locator.Open(path); });
  }
  for (const auto& open : attempts) {
    try {
      return ReadAll(open().get(), name);
    } catch (const Error&) {
      continue;
    }
  }
  throw Error(name + " is not under the guest's root");
}

std::string SourceFinder::Locate(const std::string& name, const Locator& locator) const {
  if (locator.is_for_guest()) return NormalPath('/' + name);
  const std::string relative = WithoutBase(name);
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
