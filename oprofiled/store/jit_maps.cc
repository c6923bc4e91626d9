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
UniqueFd OpenMap(std::uint32_t pid, std::optional<std::uint32_t>& user) {
  const std::string status = TryReadFile(fmt::format("/proc/{}/status", pid)).value_or("");
  if (!status.empty()) user = LastNumberOf(status, "Uid:");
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

bool HasEnded(std::uint32_t pid) {
  return ::access(fmt::format("/proc/{}", pid).c_str(), F_OK) != 0;
}

// START SIZE NAME
bool IsMapLine(std::string_view line) {
  const std::vector<std::string_view> words = SplitWords(line);
  return words.size() >= 3 && ParseNumber(words[0], 16) && ParseNumber(words[1], 16);
}

// Returns how much of the text is dealt with: all but a last line that may still be completed.
std::size_t KeepMapLines(std::string_view text, std::string& lines) {
  constexpr std::size_t kShortestLine = 5;
  constexpr std::size_t kLongestLine = 1 << 16;
  std::size_t start = 0;
  for (std::size_t end; (end = text.find('\n', start)) != std::string_view::npos; start = end + 1) {
    const std::string_view line = text.substr(start, end - start);
    if (line.size() >= kShortestLine && line.size() <= kLongestLine && IsMapLine(line)) {
      lines.append(line).push_back('\n');
    }
  }
  return text.size() - start > kLongestLine ? text.size() : start;
}

}  // namespace

void JitMaps::Watch(std::uint32_t pid) {
  if (const auto known = maps_.find(pid); known != maps_.end()) {
    known->second.quiet_flushes = 0;
  } else if (maps_.size() < kMaxMaps) {
    if (UniqueFd file = OpenMap(pid, users_[pid])) maps_[pid].file = std::move(file);
  }
}

void JitMaps::CopyInto(const Directory& meta) {
  std::erase_if(users_, [](const auto& entry) { return HasEnded(entry.first); });
  // Users choose the maps' number and sizes, and must not be able to hold up a flush.
  std::size_t read = 0;
  for (auto entry = maps_.begin(); entry != maps_.end() && read < kMaxMapSize;) {
    auto& [pid, map] = *entry;
    const bool ended = HasEnded(pid);
    read += Copy(pid, map, meta);
    const bool done = ended || ++map.quiet_flushes > kFlushesBeforeClosing;
    entry = done ? maps_.erase(entry) : std::next(entry);
  }
}

std::size_t JitMaps::Copy(std::uint32_t pid, Map& map, const Directory& meta) {
  const fs::path copy = SessionPaths{}.jit_map(pid);
  const std::string name = copy.filename().string();
  const Directory folder =
      meta.Subdirectory(copy.parent_path().filename().string(), Directory::Missing::kCreate);
  struct stat status {};
  if (::fstat(map.file.get(), &status) != 0) return 0;
  const std::size_t size = std::min(static_cast<std::size_t>(status.st_size), kMaxMapSize);
  // After a failed write, or in a new session, the copy starts again.
  const std::size_t from = folder.Has(name) && size >= map.copied ? map.copied : 0;
  std::string text(size - from, '\0');
  const ssize_t got = ::pread(map.file.get(), text.data(), text.size(), static_cast<off_t>(from));
  text.resize(got > 0 ? static_cast<std::size_t>(got) : 0);
  std::string lines;
  const std::size_t used = KeepMapLines(text, lines);
  if (used == 0) return text.size();
  map.copied = 0;
  if (from == 0) {
    folder.ReplaceFile(name, lines, (status.st_mode & S_IROTH) != 0 ? 0644 : 0600, meta);
  } else {
    WriteAll(folder.OpenFile(name, O_WRONLY | O_APPEND).get(), lines,
             (folder.path() / name).string());
  }
  map.copied = from + used;
  return text.size();
}

}  // namespace op
