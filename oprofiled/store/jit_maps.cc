// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/jit_maps.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/session/layout.h"

namespace op {
namespace {

constexpr std::size_t kMaxMaps = 256;
constexpr std::size_t kMaxMapSize = 64 << 20;
constexpr unsigned kFlushesBeforeClosing = 60;

// The last number on a line of /proc/PID/status.
std::optional<std::uint32_t> LastNumberOf(std::string_view status, std::string_view key) {
  for (const std::string_view line : Split(status, '\n')) {
    if (line.starts_with(key)) return ParseNumber<std::uint32_t>(SplitWords(line).back());
  }
  return std::nullopt;
}

// Anybody can write to /tmp, and root must read nothing on their behalf: the map has to be a plain
// file, reached by no link, that belongs to the process's own user.
UniqueFd OpenMap(std::uint32_t pid) {
  const std::string status = TryReadFile(fmt::format("/proc/{}/status", pid)).value_or("");
  const std::optional<std::uint32_t> user = LastNumberOf(status, "Uid:");
  UniqueFd root(::open(fmt::format("/proc/{}/root", pid).c_str(), O_PATH | O_CLOEXEC));
  // A process in a container knows itself by another number. One that has ended is taken for ours.
  const std::uint32_t own_pid = root ? LastNumberOf(status, "NSpid:").value_or(pid) : pid;
  if (!root) root.Reset(::open("/", O_PATH | O_CLOEXEC));

  constexpr int kFlags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
  const UniqueFd tmp(::openat(root.get(), "tmp", kFlags | O_DIRECTORY));
  const UniqueFd handle(::openat(tmp.get(), fmt::format("perf-{}.map", own_pid).c_str(), kFlags));
  struct stat file {};
  if (!handle || ::fstat(handle.get(), &file) != 0 || !S_ISREG(file.st_mode) ||
      file.st_nlink != 1) {
    return {};
  }
  constexpr time_t kRecentSeconds = 10;
  if (user ? file.st_uid != *user : file.st_mtime < ::time(nullptr) - kRecentSeconds) return {};
  return UniqueFd(::open(fmt::format("/proc/self/fd/{}", handle.get()).c_str(),
                         O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

// START SIZE NAME
bool IsMapLine(std::string_view line) {
  const std::vector<std::string_view> words = SplitWords(line);
  return words.size() >= 3 && ParseNumber(words[0], 16) && ParseNumber(words[1], 16);
}

}  // namespace

void JitMaps::Watch(std::uint32_t pid) {
  if (const auto known = maps_.find(pid); known != maps_.end()) {
    known->second.quiet_flushes = 0;
  } else if (maps_.size() < kMaxMaps) {
    if (UniqueFd file = OpenMap(pid)) maps_[pid].file = std::move(file);
  }
}

void JitMaps::CopyInto(const Directory& meta) {
  for (auto entry = maps_.begin(); entry != maps_.end();) {
    auto& [pid, map] = *entry;
    const bool ended = ::access(fmt::format("/proc/{}", pid).c_str(), F_OK) != 0;
    Copy(pid, map, meta);
    const bool done = ended || ++map.quiet_flushes > kFlushesBeforeClosing;
    entry = done ? maps_.erase(entry) : std::next(entry);
  }
}

void JitMaps::Copy(std::uint32_t pid, Map& map, const Directory& meta) {
  const fs::path copy = SessionPaths{}.jit_map(pid);
  const std::string name = copy.filename().string();
  const Directory folder =
      meta.Subdirectory(copy.parent_path().filename().string(), Directory::Missing::kCreate);
  struct stat status {};
  if (::fstat(map.file.get(), &status) != 0) return;
  const std::size_t size = std::min(static_cast<std::size_t>(status.st_size), kMaxMapSize);
  // After a failed write, or in a new session, the copy starts again.
  const std::size_t from = folder.Has(name) && size >= map.copied ? map.copied : 0;
  std::string text(size - from, '\0');
  const ssize_t got = ::pread(map.file.get(), text.data(), text.size(), static_cast<off_t>(from));
  text.resize(got > 0 ? static_cast<std::size_t>(got) : 0);
  text.resize(text.rfind('\n') + 1);
  if (text.empty()) return;

  std::string lines;
  for (const std::string_view line : Split(text, '\n')) {
    if (IsMapLine(line)) lines.append(line).push_back('\n');
  }
  map.copied = 0;
  if (from == 0) {
    folder.ReplaceFile(name, lines, (status.st_mode & S_IROTH) != 0 ? 0644 : 0600, meta);
  } else {
    WriteAll(folder.OpenFile(name, O_WRONLY | O_APPEND).get(), lines,
             (folder.path() / name).string());
  }
  map.copied = from + text.size();
}

}  // namespace op
