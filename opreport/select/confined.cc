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
    folders_.emplace_back(::open(root.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folders_.back()) Fail(errno);
    Prepend(path);
  }

  UniqueFd Finish() {
    while (!pending_.empty()) {
      const std::string name = std::move(pending_.back());
      pending_.pop_back();
      if (name == "..") {
        if (folders_.size() > 1) folders_.pop_back();
        continue;
      }
      mode_t type = 0;
      UniqueFd entry = Open(name, O_PATH, type);
      if (type == S_IFLNK) {
        Follow(entry);
      } else if (type == S_IFDIR) {
        folders_.push_back(std::move(entry));
      } else if (!pending_.empty()) {
        Fail(ENOTDIR);
      } else {
        // To open a device or a FIFO can have effects.
        if (type == S_IFREG) entry = Open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY, type);
        if (type == S_IFREG) return entry;
        Fail(EINVAL);
      }
    }
    Fail(EISDIR);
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

  UniqueFd Open(const std::string& name, int flags, mode_t& type) const {
    UniqueFd entry(::openat(folders_.back().get(), name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (!entry || ::fstat(entry.get(), &status) != 0) Fail(errno);
    type = status.st_mode & S_IFMT;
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

  std::string whole_;
  std::vector<UniqueFd> folders_;     // from the root down
  std::vector<std::string> pending_;  // the next name is the last
  int links_ = 0;
};

}  // namespace

UniqueFd OpenConfined(const std::string& root, const std::string& path) {
  return Walk(root, path).Finish();
}

}  // namespace op::report
