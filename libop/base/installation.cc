// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/installation.h"

#include <map>

#include <boost/filesystem/operations.hpp>

#include "config.h"

namespace op {
namespace {

std::optional<fs::path> BuildTreeBin() {
  boost::system::error_code ignored;
  const fs::path bin = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  if (bin.empty() || !fs::is_symlink(bin / "source-tree", ignored)) return std::nullopt;
  return bin;
}

fs::path Find(std::string_view name, const fs::path& installed_in) {
  if (const std::optional<fs::path> bin = BuildTreeBin()) return *bin / std::string(name);
  const std::map<std::string_view, const char*> installed_names = {OP_INSTALLED_NAMES};
  return installed_in / installed_names.at(name);
}

}  // namespace

fs::path InstalledProgram(std::string_view name) { return Find(name, OP_BINDIR); }

fs::path InstalledPlugin(std::string_view name) { return Find(name, OP_PLUGINDIR); }

fs::path InstalledEventTables() {
  const std::optional<fs::path> bin = BuildTreeBin();
  return bin ? *bin / "source-tree/events" : OP_DATADIR;
}

}  // namespace op
