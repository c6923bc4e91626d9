// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/paths.h"

#include <dirent.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <vector>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace op::report {
namespace {

mode_t TypeOf(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool IsFolderEntry(const dirent& entry, const std::string& path) {
  if (entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR;
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

struct CloseFolder {
  void operator()(DIR* folder) const { ::closedir(folder); }
};

}  // namespace

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string DirName(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string RealPath(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> real(::realpath(path.c_str(), nullptr),
                                                         std::free);
  return real ? real.get() : path;
}

std::string RealPathOfEntry(const std::string& path) {
  const std::string folder = RealPath(DirName(path));
  return (folder == "/" ? "" : folder) + "/" + std::string(BaseName(path));
}

std::string NormalPath(const std::string& path) {
  const std::string whole = path.starts_with('/') ? path : AbsolutePath(path).string();
  std::vector<std::string> parts;
  for (const std::string_view part : Split(whole, '/')) {
    if (part == ".." && !parts.empty()) parts.pop_back();
    if (!part.empty() && part != "." && part != "..") parts.emplace_back(part);
  }
  return "/" + Join(parts, "/");
}

bool Exists(const std::string& path) { return TypeOf(path) != 0; }
bool IsDirectory(const std::string& path) { return TypeOf(path) == S_IFDIR; }
bool IsRegularFile(const std::string& path) { return TypeOf(path) == S_IFREG; }

void WalkFiles(const std::string& folder, const std::function<void(const std::string&)>& visit,
               const Notify& notify, const std::set<std::string>& skipped_folders) {
  for (std::vector<std::string> pending = {folder}; !pending.empty();) {
    const std::string current = std::move(pending.back());
    pending.pop_back();
    const std::unique_ptr<DIR, CloseFolder> stream(::opendir(current.c_str()));
    if (!stream) {
      const int cause = errno;
      if (cause != ENOENT)
        notify("warning: " + SystemError(cause, "skipped " + current).Describe());
      continue;
    }
    while (const dirent* entry = ::readdir(stream.get())) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      std::string path = current + '/';
      path += name;
      if (IsFolderEntry(*entry, path)) {
        if (!skipped_folders.contains(path)) pending.push_back(std::move(path));
      } else {
        visit(path);
      }
    }
  }
}

}  // namespace op::report
