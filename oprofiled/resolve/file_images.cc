// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/resolve/file_images.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "libop/elf/loaded_image.h"
#include "libop/elf/snapshot.h"
#include "libop/unwind/unwind_table.h"
#include "oprofiled/resolve/debug_frames.h"

namespace op {
namespace {

constexpr std::size_t kMaxUnwindBytes = 256 << 20;

// A snapshot has one stretch of code. If the file has several, as after BOLT, it spans them all,
// and the symbols lie as far apart as they do in the file.
ElfFile::Code JoinSegments(const ElfFile& elf, const ElfFile::Code& largest,
                           std::vector<CodeSymbol>& symbols) {
  std::vector<LoadedImage::Segment> segments = LoadedImage(elf.handle()).segments();
  std::erase_if(segments, [](const LoadedImage::Segment& one) { return !one.executable; });
  if (segments.size() < 2) return largest;
  std::ranges::sort(segments, {}, &LoadedImage::Segment::file_offset);
  const std::uint64_t to_address = segments.front().addresses.start - segments.front().file_offset;
  for (CodeSymbol& symbol : symbols) {
    const auto home = std::ranges::find_if(
        segments, [&](const auto& one) { return one.addresses.Contains(symbol.address); });
    if (home != segments.end())
      symbol.address += home->file_offset - home->addresses.start + to_address;
  }
  return {{segments.front().addresses.start,
           to_address + segments.back().file_offset + segments.back().addresses.size()},
          segments.front().file_offset};
}

// Nothing if a table is past the limit: a report would take a part of the symbols for all, whereas
// with none it asks for the file.
std::optional<std::vector<CodeSymbol>> AllSymbolsOf(const ElfFile& elf) {
  std::vector<CodeSymbol> symbols = elf.CodeSymbols();
  // An upgrade replaces a package's debug file as well.
  if (const std::string build_id = elf.BuildId(); !build_id.empty()) {
    const std::optional<ElfFile> debug = ElfFile::Open(
        UniqueFd(::open((BuildIdPath(build_id) + ".debug").c_str(), O_RDONLY | O_CLOEXEC)));
    if (debug && debug->HasTooManySymbols()) return std::nullopt;
    std::vector<CodeSymbol> more = debug ? debug->CodeSymbols() : std::vector<CodeSymbol>();
    if (more.size() > symbols.size()) return more;
  }
  if (elf.HasTooManySymbols()) return std::nullopt;
  return symbols;
}

std::shared_ptr<const Snapshot> SnapshotOf(const ElfFile& elf) {
  const std::optional<ElfFile::Code> code = elf.ExecutableSegment();
  if (!code) return nullptr;
  std::optional<std::vector<CodeSymbol>> symbols = AllSymbolsOf(elf);
  if (!symbols) return nullptr;
  const ElfFile::Code joined = JoinSegments(elf, *code, *symbols);
  return std::make_shared<const Snapshot>(joined, *symbols);
}

bool IsInOpenFolders(const fs::path& file) {
  for (fs::path folder = file.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    struct stat status {};
    if (::stat(folder.c_str(), &status) != 0 || (status.st_mode & S_IXOTH) == 0) return false;
  }
  return true;
}

std::string IdentityOf(const MappedCode& code, const std::optional<MappedFile>& file) {
  if (!file) return code.build_id.empty() ? fmt::format("inode {}", code.inode) : code.build_id;
  if (!file->build_id.empty()) return file->build_id;
  return fmt::format("{} bytes at {}.{}", file->status.st_size, file->status.st_mtim.tv_sec,
                     file->status.st_mtim.tv_nsec);
}

std::shared_ptr<Image> NewFileImage(const MappedCode& code, const std::optional<MappedFile>& file) {
  auto image = std::make_shared<Image>();
  const bool reachable = file && !file->host_path.empty();
  image->path = reachable ? file->host_path : PathOf(code);
  image->name = ImageName::Of(SafeImageName(image->path));
  image->identity = IdentityOf(code, file);
  image->build_id = file ? file->build_id : code.build_id;
  if (file) image->mtime = static_cast<std::uint64_t>(file->status.st_mtime);
  image->is_no_program = file ? !file->elf : code.build_id.empty();
  if (file && file->elf) {
    (reachable ? image->spare_snapshot : image->snapshot) = SnapshotOf(*file->elf);
    image->snapshot_is_private =
        (file->status.st_mode & S_IROTH) == 0 || (reachable && !IsInOpenFolders(file->host_path));
  }
  if (reachable) return image;

  image->name_is_taken = ::access(image->path.c_str(), F_OK) == 0;
  // With no build ID, nothing would warn a report off the file that is there now.
  if (image->name_is_taken && image->build_id.empty()) image->path.clear();
  return image;
}

}  // namespace

FileImages::Found FileImages::Find(std::uint32_t pid, MappedCode code,
                                   const std::optional<CoveredCode>& covered) {
  const bool is_anonymous = IsAnonymousName(code.name);
  std::optional<MappedFile> file = is_anonymous ? std::nullopt : FindMappedFile(pid, code);
  const std::optional<std::uint64_t> embedded_at =
      file ? FindEmbeddedElf(*file, code) : std::nullopt;
  if (embedded_at) {
    const std::string archive = std::exchange(file->host_path, "");
    if (!archive.empty() && !IsInOpenFolders(archive)) file->status.st_mode = 0;
    code.name = fmt::format("{}!{:#x}", archive.empty() ? PathOf(code) : archive, *embedded_at);
    code.file_offset -= *embedded_at;
    file->build_id.clear();
  } else if (code.build_id.empty() && !(file && file->elf)) {
    // JIT compilers map a memfd twice, to write and to run. Only a program in one is an image.
    const bool is_no_image = is_anonymous || IsMemfd(code.name);
    // Huge pages come from a file that is deleted at once.
    const bool may_be_copy = is_anonymous || covered || (!is_no_image && IsDeleted(code.name));
    if (auto origin = may_be_copy ? FindCopiedCode(pid, code, covered) : std::nullopt) {
      code = std::move(origin->code);
      file = std::move(origin->file);
    } else if (is_no_image) {
      return {};
    }
  }
  return {ImageOf(pid, code, file, embedded_at), code.file_offset};
}

ImagePtr FileImages::ImageOf(std::uint32_t pid, const MappedCode& code,
                             std::optional<MappedFile>& file,
                             std::optional<std::uint64_t> embedded_at) {
  const bool reachable = file && !file->host_path.empty();
  const std::pair key(reachable ? file->host_path : PathOf(code), IdentityOf(code, file));

  std::unique_lock lock(mutex_);
  if (const auto known = images_.find(key); known != images_.end()) {
    const Image& image = *known->second.image;
    known->second.idle_sweeps = 0;
    // What was learnt from an earlier process serves one whose file cannot be found.
    const bool has_changed =
        file && (*image.has_lost_snapshot ||
                 image.mtime != static_cast<std::uint64_t>(file->status.st_mtime) ||
                 reachable == known->second.was_out_of_reach);
    if (!has_changed) return known->second.image;
  }
  lock.unlock();
  if (file && embedded_at) {
    file->elf = CopyEmbeddedElf(*file, *embedded_at);
    if (file->elf) file->build_id = file->elf->BuildId();
  }
  const std::shared_ptr<Image> image = NewFileImage(code, file);
  if (file && file->elf && WantsUnwindTables())
    image->unwind_table = UnwindTableOf(*file->elf, FindDebugFrames(pid, code, *file));
  lock.lock();
  return (images_[key] = {.image = image, .was_out_of_reach = file && !reachable}).image;
}

ImagePtr FileImages::StandInFor(const MappedCode& code) {
  const auto image = std::make_shared<Image>();
  image->name = ImageName::Of(SafeImageName(PathOf(code)));
  image->identity = IdentityOf(code, std::nullopt);
  image->build_id = code.build_id;
  // With no build ID, nothing would tell a report whether the file there is the one that ran.
  image->name_is_taken = code.build_id.empty();
  if (!image->name_is_taken) image->path = PathOf(code);
  return image;
}

void FileImages::KeepContents(const ElfFile& file, Image& image) {
  image.snapshot = SnapshotOf(file);
  if (WantsUnwindTables()) image.unwind_table = UnwindTableOf(file, std::nullopt);
}

bool FileImages::WantsUnwindTables() const {
  return reads_unwind_tables_ && unwind_bytes_ <= kMaxUnwindBytes;
}

std::shared_ptr<UnwindTable> FileImages::UnwindTableOf(const ElfFile& file,
                                                       const std::optional<ElfFile>& debug_file) {
  std::shared_ptr<UnwindTable> table = UnwindTable::Of(file, debug_file ? &*debug_file : nullptr);
  if (table) unwind_bytes_ += table->size();
  return table;
}

void FileImages::Sweep() {
  constexpr std::size_t kMany = 2048;
  constexpr unsigned kLongestIdle = 90;
  const std::lock_guard lock(mutex_);
  const bool many = images_.size() > kMany || unwind_bytes_ > kMaxUnwindBytes / 4;
  unwind_bytes_ = 0;
  for (auto entry = images_.begin(); entry != images_.end();) {
    const ImagePtr& image = entry->second.image;
    unsigned& idle_sweeps = entry->second.idle_sweeps;
    idle_sweeps = image.use_count() == 1 ? idle_sweeps + 1 : 0;
    if (idle_sweeps > (many || image->snapshot ? 0 : kLongestIdle)) {
      entry = images_.erase(entry);
      continue;
    }
    if (image->unwind_table) {
      image->unwind_table->Age();
      unwind_bytes_ += image->unwind_table->size();
    }
    ++entry;
  }
}

}  // namespace op
