// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/resolve/mapped_file.h"

#include <fcntl.h>

#include <boost/filesystem/operations.hpp>
#include <fmt/core.h>

namespace op {
namespace {

// The path was chosen by whoever runs the process, so nothing is opened for real, which a device or
// a FIFO would notice, until it is known to be a regular file.
std::optional<MappedFile> OpenIfSame(const std::string& path, const MappedCode& code,
                                     bool is_host_path) {
  const UniqueFd handle(::open(path.c_str(), O_PATH | O_CLOEXEC));
  MappedFile file;
  if (!handle || ::fstat(handle.get(), &file.status) != 0 || !S_ISREG(file.status.st_mode) ||
      file.status.st_size == 0) {
    return std::nullopt;
  }
  // Device numbers are no help: overlayfs and btrfs give stat other ones than the mapping has.
  if (code.build_id.empty() && file.status.st_ino != code.inode) return std::nullopt;

  const std::string link = fmt::format("/proc/self/fd/{}", handle.get());
  file.elf = ElfFile::Open(UniqueFd(::open(link.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  if (file.elf) file.build_id = file.elf->BuildId();
  if (!code.build_id.empty() && file.build_id != code.build_id) return std::nullopt;

  // A file in a chroot has a path on the host too, but a longer one than its process sees.
  boost::system::error_code ignored;
  const std::string seen_from_here = is_host_path ? path : fs::read_symlink(link, ignored).string();
  struct stat named {};
  if (::stat(seen_from_here.c_str(), &named) == 0 && named.st_dev == file.status.st_dev &&
      named.st_ino == file.status.st_ino) {
    file.host_path = seen_from_here;
  }
  return file;
}

}  // namespace

std::string PathOf(const MappedCode& code) {
  constexpr std::string_view kDeleted = " (deleted)";
  return code.name.substr(0,
                          code.name.size() - (code.name.ends_with(kDeleted) ? kDeleted.size() : 0));
}

std::optional<MappedFile> FindMappedFile(std::uint32_t pid, const MappedCode& code) {
  const std::string path = PathOf(code);
  std::optional<MappedFile> mapped;
  for (const std::string& route :
       {fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, code.start, code.end),
        fmt::format("/proc/{}/root{}", pid, path), fmt::format("/proc/{}/exe", pid)}) {
    if (!mapped) mapped = OpenIfSame(route, code, false);
  }
  if (mapped && !mapped->host_path.empty()) return mapped;
  // The process may have ended. And the host often has the same code at the same path, as when a
  // container has the same packages or an upgrade has put it back.
  MappedCode identified = code;
  if (mapped) identified.build_id = mapped->build_id;  // /proc/PID/maps gives none
  for (const std::string* on_host : {&code.name, &path}) {
    if (auto file = OpenIfSame(*on_host, identified, true)) return file;
  }
  return mapped;
}

}  // namespace op
