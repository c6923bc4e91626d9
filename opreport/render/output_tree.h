// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>
#include <string_view>

#include "libop/base/directory.h"

namespace op::report {

// A folder that mirrors absolute paths. Whatever a path holds, and whatever links are in the
// folder already, nothing is written outside it. Methods throw Error.
class OutputTree {
 public:
  // Creates the folder. Refuses the root, where the copies would replace their originals.
  explicit OutputTree(const std::string& folder);

  void Write(const std::string& path, std::string_view contents) const;
  // These two take the permissions and times of the original, but never its set-ID bits.
  void Write(const std::string& path, std::string_view contents, const struct stat& original) const;
  void Copy(const std::string& path, int original) const;
  // Creates a folder that only its owner and the operators may enter.
  void Restrict(const std::string& folder) const;
  // A relative link to another path in the tree.
  void Link(const std::string& path, const std::string& target) const;

 private:
  using Make = std::function<void(const Directory& folder, const std::string& name)>;

  Directory MakeFolder(const std::string& path) const;
  // Has `make` create a temporary entry, and renames that to `path`.
  void Replace(const std::string& path, const Make& make) const;
  void ReplaceLike(const std::string& path, const struct stat& original,
                   const std::function<void(int fd)>& fill) const;

  Directory root_;
};

}  // namespace op::report
