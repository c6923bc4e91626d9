// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/output_tree.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include <boost/filesystem/operations.hpp>

#include "libop/base/error.h"
#include "libop/base/paths.h"
#include "libop/base/text.h"
#include "libop/session/access.h"

namespace op::report {
namespace {

Directory OpenRoot(const std::string& folder) {
  if (RealPath(folder) == "/") {
    throw Error("the output directory cannot be /", "name a new or empty one");
  }
  // The user chose the way there, so its links are followed.
  return Directory::Open(fs::weakly_canonical(AbsolutePath(folder)), Directory::Missing::kCreate);
}

UniqueFd Create(const Directory& folder, const std::string& name, mode_t mode) {
  UniqueFd fd(::openat(folder.fd(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!fd) throw SystemError(errno, "cannot write in " + folder.path().string());
  return fd;
}

}  // namespace

OutputTree::OutputTree(const std::string& folder) : root_(OpenRoot(folder)) {}

Directory OutputTree::MakeFolder(const std::string& path) const {
  Directory folder = root_.Subdirectory("", Directory::Missing::kFail);
  for (const std::string_view part : Split(path, '/')) {
    if (part.empty()) continue;
    struct stat status {};
    if (::fstatat(folder.fd(), std::string(part).c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode)) {
      throw Error(root_.path().string() + path + " passes through a link, which could lead out",
                  "remove the link, or use a new output directory");
    }
    folder = folder.Subdirectory(part, Directory::Missing::kCreate);
  }
  return folder;
}

void OutputTree::Restrict(const std::string& folder) const {
  const Directory made = MakeFolder(NormalPath('/' + folder));
  RestrictToOperators(made.fd(), made.path().string());
}

void OutputTree::Replace(const std::string& path, const Make& make) const {
  const std::string inside = NormalPath('/' + path);
  const Directory folder = MakeFolder(DirName(inside));
  const std::string temporary = ".new-" + std::to_string(::getpid());
  try {
    make(folder, temporary);
    folder.Move(temporary, folder, std::string(BaseName(inside)));
  } catch (const Error&) {
    ::unlinkat(folder.fd(), temporary.c_str(), 0);
    throw;
  }
}

void OutputTree::ReplaceLike(const std::string& path, const struct stat& original,
                             const std::function<void(int fd)>& fill) const {
  Replace(path, [&](const Directory& folder, const std::string& name) {
    const UniqueFd fd = Create(folder, name, 0600);
    fill(fd.get());
    const std::array<timespec, 2> times = {original.st_atim, original.st_mtim};
    // What only the original's group may read, no other group gets to.
    mode_t mode = (original.st_mode & 0777) | S_IWUSR;
    if ((mode & (S_IRGRP | S_IROTH)) == S_IRGRP &&
        ::fchown(fd.get(), static_cast<uid_t>(-1), original.st_gid) != 0) {
      mode &= ~mode_t{S_IRWXG};
    }
    if (::fchmod(fd.get(), mode) != 0 || ::futimens(fd.get(), times.data()) != 0) {
      throw SystemError(errno, "cannot set the mode and time of the copy of " + path);
    }
  });
}

void OutputTree::Write(const std::string& path, std::string_view contents) const {
  Replace(path, [&](const Directory& folder, const std::string& name) {
    WriteAll(Create(folder, name, 0666).get(), contents, root_.path().string() + path);
  });
}

void OutputTree::Write(const std::string& path, std::string_view contents,
                       const struct stat& original) const {
  ReplaceLike(path, original,
              [&](int fd) { WriteAll(fd, contents, root_.path().string() + path); });
}

void OutputTree::Copy(const std::string& path, int original) const {
  const auto failure = [&] { return SystemError(errno, "cannot write the copy of " + path); };
  struct stat status {};
  if (::fstat(original, &status) != 0) throw failure();
  ReplaceLike(path, status, [&](int fd) {
    constexpr std::size_t kStep = 1 << 30;
    for (ssize_t sent = 0; (sent = ::sendfile(fd, original, nullptr, kStep)) != 0;) {
      if (sent < 0 && errno != EINTR) throw failure();
    }
  });
}

void OutputTree::Link(const std::string& path, const std::string& target) const {
  const fs::path relative =
      fs::path(NormalPath('/' + target)).lexically_relative(DirName(NormalPath('/' + path)));
  Replace(path, [&](const Directory& folder, const std::string& name) {
    if (::symlinkat(relative.c_str(), folder.fd(), name.c_str()) != 0) {
      throw SystemError(errno, "cannot write the link " + path);
    }
  });
}

}  // namespace op::report
