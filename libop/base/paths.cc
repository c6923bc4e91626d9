// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/paths.h"

#include <vector>

#include <boost/filesystem.hpp>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace op {
namespace {

fs::file_type TypeOf(const std::string& path) {
  boost::system::error_code ignored;
  return fs::status(path, ignored).type();
}

}  // namespace

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string DirName(std::string_view path) {
  const fs::path folder = fs::path(std::string(path)).parent_path();
  return folder.empty() ? "." : folder.string();
}

std::string RealPath(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> real(::realpath(path.c_str(), nullptr),
                                                         std::free);
  return real ? real.get() : path;
}

std::string RealPathOfEntry(const std::string& path) {
  return (fs::path(RealPath(DirName(path))) / std::string(BaseName(path))).string();
}

// Boost's lexically_normal keeps a ".." at the root, which would lead out of an archive.
std::string NormalPath(const std::string& path) {
  const std::string whole = path.starts_with('/') ? path : AbsolutePath(path).string();
  std::vector<std::string> parts;
  for (const std::string_view part : Split(whole, '/')) {
    if (part == ".." && !parts.empty()) parts.pop_back();
    if (!part.empty() && part != "." && part != "..") parts.emplace_back(part);
  }
  return "/" + Join(parts, "/");
}

bool Exists(const std::string& path) { return fs::exists(fs::file_status(TypeOf(path))); }
bool IsDirectory(const std::string& path) { return TypeOf(path) == fs::directory_file; }
bool IsRegularFile(const std::string& path) { return TypeOf(path) == fs::regular_file; }

void WalkFiles(const std::string& folder, const std::function<void(const std::string&)>& visit,
               const Notify& notify, const std::set<std::string>& skipped_folders) {
  for (std::vector<std::string> pending = {folder}; !pending.empty();) {
    const std::string current = std::move(pending.back());
    pending.pop_back();
    boost::system::error_code error, gone;
    for (fs::directory_iterator entry(current, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string& path = entry->path().string();
      if (!fs::is_directory(entry->symlink_status(gone))) {
        visit(path);
      } else if (!skipped_folders.contains(path)) {
        pending.push_back(path);
      }
    }
    if (error && error.value() != ENOENT)
      notify("warning: " + SystemError(error.value(), "skipped " + current).Describe());
  }
}

}  // namespace op
