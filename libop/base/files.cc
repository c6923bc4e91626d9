// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include <boost/filesystem/operations.hpp>
#include <fmt/core.h>

#include "libop/base/error.h"

namespace op {

fs::path AbsolutePath(const fs::path& path) {
  fs::path absolute;
  for (const fs::path& part : path.is_absolute() ? path : fs::current_path() / path) {
    if (part != "." && !part.empty()) absolute /= part;
  }
  return absolute;
}

UniqueFd OpenRegularFile(const fs::path& path) {
  const auto check = [&](int result, const struct stat& status) {
    const int cause = errno;
    if (result != 0) throw SystemError(cause, "cannot open " + path.string());
    if (!S_ISREG(status.st_mode)) throw Error(path.string() + " is not a regular file");
  };
  struct stat status {};
  check(::stat(path.c_str(), &status), status);
  UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  check(fd ? ::fstat(fd.get(), &status) : -1, status);
  return fd;
}

std::string ReadAll(int fd, const std::string& name, std::size_t limit) {
  const auto too_large = [&] {
    return Error(fmt::format("{} is larger than the limit of {} bytes", name, limit));
  };
  struct stat status {};
  // Files in /proc claim to be empty, so the size is only a first guess.
  const auto expected = ::fstat(fd, &status) == 0 ? static_cast<std::size_t>(status.st_size) : 0;
  if (expected > limit) throw too_large();
  std::string data(std::max<std::size_t>(expected + 1, 4096), '\0');
  for (std::size_t filled = 0;;) {
    if (filled == data.size()) data.resize(data.size() * 2);
    const ssize_t got = ::read(fd, data.data() + filled, data.size() - filled);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw SystemError(errno, "cannot read " + name);
    if (got == 0) {
      data.resize(filled);
      return data;
    }
    filled += static_cast<std::size_t>(got);
    if (filled > limit) throw too_large();
  }
}

std::string ReadFile(const fs::path& path, std::size_t limit) {
  return ReadAll(OpenRegularFile(path).get(), path.string(), limit);
}

std::optional<std::string> TryReadFile(const fs::path& path) {
  try {
    return ReadFile(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void WriteAll(int fd, std::string_view data, const std::string& name) {
  while (!data.empty()) {
    const ssize_t written = ::write(fd, data.data(), data.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw SystemError(errno, "cannot write " + name);
    data.remove_prefix(static_cast<std::size_t>(written));
  }
}

void WriteAllAt(int fd, std::string_view data, std::size_t offset, const std::string& name) {
  while (!data.empty()) {
    const ssize_t written = ::pwrite(fd, data.data(), data.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw SystemError(errno, "cannot write " + name);
    data.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::size_t>(written);
  }
}

void ReplaceFile(const fs::path& path, std::string_view contents, mode_t mode) {
  std::string temporary = (path.parent_path() / ".new-XXXXXX").string();
  const UniqueFd fd(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!fd) throw SystemError(errno, "cannot write " + path.string());
  try {
    WriteAll(fd.get(), contents, path.string());
    if (::fchmod(fd.get(), mode) != 0 || ::rename(temporary.c_str(), path.c_str()) != 0) {
      throw SystemError(errno, "cannot write " + path.string());
    }
  } catch (const Error&) {
    ::unlink(temporary.c_str());
    throw;
  }
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void MakeDirectories(const fs::path& path) {
  constexpr mode_t kMode = 0755;
  int result = ::mkdir(path.c_str(), kMode);
  if (result != 0 && errno == ENOENT && path.has_parent_path()) {
    MakeDirectories(path.parent_path());
    result = ::mkdir(path.c_str(), kMode);
  }
  if (result == 0) result = ::chmod(path.c_str(), kMode);
  if (result != 0 && errno != EEXIST) throw SystemError(errno, "cannot create " + path.string());
}

}  // namespace op
