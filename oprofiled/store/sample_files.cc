// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/sample_files.h"

#include <fcntl.h>

#include <fmt/core.h>

namespace op {
namespace {

constexpr unsigned kFlushesBeforeForgetting = 5;

struct stat StatusOf(const Directory& folder, const std::string& name) {
  struct stat status {};
  ::fstatat(folder.fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW);
  return status;
}

bool IsUnchanged(const struct stat& before, const struct stat& now) {
  return before.st_ino == now.st_ino && before.st_size == now.st_size && now.st_nlink == 1 &&
         before.st_mtim.tv_sec == now.st_mtim.tv_sec &&
         before.st_mtim.tv_nsec == now.st_mtim.tv_nsec;
}

// The clock speed drifts, and a file's mtime may change while its code does not.
bool CountsTheSame(SampleHeader old, const SampleHeader& header) {
  old.cpu_mhz = header.cpu_mhz;
  old.mtime = header.mtime;
  return old == header;
}

}  // namespace

void SampleFiles::Add(const std::string& path, const SampleHeader& header,
                      const HitCounts& counts) {
  const std::size_t slash = path.rfind('/');
  const std::string name = path.substr(slash + 1);
  try {
    const Directory folder =
        session_.Subdirectory(path.substr(0, slash), Directory::Missing::kCreate);
    Copy& copy = CurrentCopy(path, folder, name, header);
    for (const HitCounts::Hit& hit : counts.Hits()) copy.table.Add(hit.key, hit.weight);
    Write(copy, folder, name);
  } catch (const Error&) {
    copies_.erase(path);
    throw;
  }
}

SampleFiles::Copy& SampleFiles::CurrentCopy(const std::string& path, const Directory& folder,
                                            const std::string& name, const SampleHeader& header) {
  const struct stat on_disk = StatusOf(folder, name);
  const auto known = copies_.find(path);
  if (known != copies_.end() && IsUnchanged(known->second.on_disk, on_disk)) return known->second;

  std::optional<SampleTable> table;
  if (on_disk.st_nlink != 0) table = Reopen(folder, name, header);
  return copies_.insert_or_assign(path, Copy{table ? std::move(*table) : SampleTable(header)})
      .first->second;
}

// Nothing is ever deleted: a file that cannot be added to is moved to where no report reads it.
std::optional<SampleTable> SampleFiles::Reopen(const Directory& folder, const std::string& name,
                                               const SampleHeader& header) {
  const std::string path = (folder.path() / name).string();
  std::string reason = "it is not a regular file";
  if (S_ISREG(StatusOf(folder, name).st_mode)) {
    const std::size_t limit = LayoutOf(FileVersion::k099, kMaxSampleSlots).size;
    const std::string bytes = ReadAll(folder.OpenFile(name, O_RDONLY).get(), path, limit);
    try {
      const SampleFile file = ParseSampleFile(AsBytes(bytes));
      if (CountsTheSame(file.header, header)) return SampleTable(file);
      reason = "it was recorded with other settings";
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  const Directory aside = meta_.Subdirectory("set-aside", Directory::Missing::kCreate);
  std::string new_name;
  for (unsigned number = 1; aside.Has(new_name = fmt::format("{}-{}", number, name));) ++number;
  folder.Move(name, aside, new_name);
  ++set_aside_;
  notify_(fmt::format("Moved {} to {}: {}.", path, (aside.path() / new_name).string(), reason));
  return std::nullopt;
}

void SampleFiles::Write(Copy& copy, const Directory& folder, const std::string& name) {
  const std::string_view bytes = AsText(copy.table.bytes());
  if (copy.table.needs_rewrite()) {
    folder.ReplaceFile(name, bytes, 0644, meta_);
  } else {
    const UniqueFd file = folder.OpenFile(name, O_WRONLY);
    for (const auto [offset, size] : copy.table.Changes()) {
      WriteAllAt(file.get(), bytes.substr(offset, size), offset, (folder.path() / name).string());
    }
  }
  copy.table.MarkWritten();
  copy.on_disk = StatusOf(folder, name);
  copy.quiet_flushes = 0;
}

void SampleFiles::ForgetQuietFiles() {
  for (auto copy = copies_.begin(); copy != copies_.end();) {
    const bool quiet = ++copy->second.quiet_flushes > kFlushesBeforeForgetting;
    copy = quiet ? copies_.erase(copy) : std::next(copy);
  }
}

}  // namespace op
