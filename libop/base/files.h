// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <boost/filesystem/path.hpp>

#include "libop/base/unique_fd.h"

namespace op {

namespace fs = boost::filesystem;

// All of these throw SystemError or Error, naming the file, unless they say otherwise.

inline constexpr std::size_t kDefaultReadLimit = std::size_t{256} << 20;

// From the working directory, without "." parts or a final slash. Links and ".." are kept.
fs::path AbsolutePath(const fs::path& path);

// Opens for reading. Refuses a FIFO or a device, which could block or have side effects.
UniqueFd OpenRegularFile(const fs::path& path);

// From the descriptor's offset to its end. More than `limit` bytes are refused.
std::string ReadAll(int fd, const std::string& name, std::size_t limit = kDefaultReadLimit);
std::string ReadFile(const fs::path& path, std::size_t limit = kDefaultReadLimit);
// Nothing if the file cannot be read, for probes of /proc and /sys.
std::optional<std::string> TryReadFile(const fs::path& path);

void WriteAll(int fd, std::string_view data, const std::string& name);
void WriteAllAt(int fd, std::string_view data, std::size_t offset, const std::string& name);

// Readers see the old contents or the new, never a mixture. The mode ignores the umask.
void ReplaceFile(const fs::path& path, std::string_view contents, mode_t mode = 0644);

// As far as allowed: an event for each thread on each CPU soon outgrows the usual 1024.
void RaiseDescriptorLimit();

// Creates what is missing of `path`, readable by all whatever the umask.
void MakeDirectories(const fs::path& path);

}  // namespace op
