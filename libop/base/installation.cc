// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/installation.h"

#include <boost/filesystem/operations.hpp>

namespace op {
namespace {

std::optional<fs::path> BuildTreeBin() {
  boost::system::error_code ignored;
  const fs::path bin = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  if (bin.empty() || !fs::is_symlink(bin / "source-tree", ignored)) return std::nullopt;
  return bin;
}

}  // namespace

fs::path InstalledProgram(std::string_view name) {
  return BuildTreeBin().value_or(OP_BINDIR) / std::string(name);
}

fs::path InstalledPlugin(std::string_view name) {
  return BuildTreeBin().value_or(OP_PLUGINDIR) / std::string(name);
}

fs::path InstalledEventTables() {
  const std::optional<fs::path> bin = BuildTreeBin();
  return bin ? *bin / "source-tree/events" : OP_DATADIR;
}

}  // namespace op
