// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/confined.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <vector>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace op::report {
namespace {

// This is openat2's RESOLVE_IN_ROOT, which kernels before 5.6 lack. The kernel is given one name at
// a time, and never follows a link or "..".
class Walk {
 public:
  Walk(const std::string& root, const std::string& path) : whole_(root + path) {
    folders_.push_back({UniqueFd(::open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)), root});
    if (!folders_.back().fd) Fail(errno);
    Prepend(path);
  }

  // Goes as far as the last folder. Returns the name of what is left, or "" if the path ends there.
  std::string Descend() {
    while (!pending_.empty()) {
      std::string name = std::move(pending_.back());
      pending_.pop_back();
      if (name == "..") {
        if (folders_.size() > 1) folders_.pop_back();
        continue;
      }
      UniqueFd entry = Open(name, O_PATH);
      if (type_ == S_IFLNK) {
        Follow(entry);
      } else if (type_ == S_IFDIR) {
        folders_.push_back({std::move(entry), folders_.back().path + '/' + name});
      } else if (!pending_.empty()) {
        Fail(ENOTDIR);
      } else {
        return name;
      }
    }
    return "";
  }

  UniqueFd OpenFile() {
    const std::string name = Descend();
    if (name.empty()) Fail(EISDIR);
    // To open a device or a FIFO can have effects.
    UniqueFd file = type_ == S_IFREG ? Open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY) : UniqueFd();
    if (type_ != S_IFREG) Fail(EINVAL);
    return file;
  }

  std::string Resolve() {
    const std::string name = Descend();
    return folders_.back().path + (name.empty() ? "" : '/' + name);
  }

 private:
  static constexpr int kMaxLinks = 40;  // the kernel's own limit

  [[noreturn]] void Fail(int cause) const { throw SystemError(cause, "cannot read " + whole_); }

  void Prepend(std::string_view path) {
    if (path.starts_with('/')) folders_.resize(1);
    const std::vector<std::string_view> names = Split(path, '/');
    for (auto name = names.rbegin(); name != names.rend(); ++name) {
      if (name->find('\0') != std::string_view::npos) Fail(ENOENT);
      if (!name->empty() && *name != ".") pending_.emplace_back(*name);
    }
  }

  UniqueFd Open(const std::string& name, int flags) {
    UniqueFd entry(
        ::openat(folders_.back().fd.get(), name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (!entry || ::fstat(entry.get(), &status) != 0) Fail(errno);
    type_ = status.st_mode & S_IFMT;
    return entry;
  }

  void Follow(const UniqueFd& link) {
    if (++links_ > kMaxLinks) Fail(ELOOP);
    std::string target(PATH_MAX, '\0');
    const ssize_t size = ::readlinkat(link.get(), "", target.data(), target.size());
    if (size < 0) Fail(errno);
    target.resize(static_cast<std::size_t>(size));
    Prepend(target);
  }

  struct Folder {
    UniqueFd fd;
    std::string path;
  };

  std::string whole_;
  std::vector<Folder> folders_;       // from the root down
  std::vector<std::string> pending_;  // the next name is the last
  mode_t type_ = 0;                   // of what was opened last
  int links_ = 0;
};

}  // namespace

UniqueFd OpenConfined(const std::string& root, const std::string& path) {
  return Walk(root, path).OpenFile();
}

std::string ResolveConfined(const std::string& root, const std::string& path) {
  try {
    return Walk(root, path).Resolve();
  } catch (const SystemError&) {
    return "";
  }
}

}  // namespace op::report
