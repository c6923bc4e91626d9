// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/attribute/user_images.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include <fmt/core.h>

#include "libop/base/system_calls.h"
#include "libop/elf/snapshot.h"
#include "libop/elf/unwind_table.h"
#include "oprofiled/attribute/mapped_file.h"

namespace op {
namespace {

constexpr std::size_t kMaxUnwindBytes = 256 << 20;

// Kinds of anonymous memory to which the kernel gives a path all the same.
bool IsAnonymousName(std::string_view name) {
  return !name.starts_with('/') || name.starts_with("//") || name.starts_with("/anon_hugepage") ||
         name.starts_with("/dev/zero") || name.starts_with("/SYSV");
}

bool IsMemfd(std::string_view name) { return name.starts_with("/memfd:"); }

std::string LabelOf(const MappedCode& code) {
  if (code.name.starts_with('[')) return SafeImageName(code.name);
  return IsMemfd(code.name) ? SafeImageName(PathOf(code).substr(1)) : "anon";
}

std::shared_ptr<const Snapshot> SnapshotOf(const ElfFile& elf) {
  const std::optional<ElfFile::Code> code = elf.ExecutableSegment();
  if (!code) return nullptr;
  return std::make_shared<const Snapshot>(*code, elf.CodeSymbols());
}

// A process can write to its copy of the vDSO, so ours serves for all of our word size.
std::optional<ElfFile> CopyVdso(std::uint32_t pid, const MappedCode& code) {
  constexpr std::uint64_t kMaxSize = 1 << 20;
  const std::uint64_t ours = ::getauxval(AT_SYSINFO_EHDR);
  const bool like_ours = (ours >> 32 != 0) == (code.start >> 32 != 0);
  const std::string path = like_ours ? "/proc/self/mem" : fmt::format("/proc/{}/mem", pid);
  const UniqueFd memory(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes(std::min(code.end - code.start, kMaxSize), '\0');
  const ssize_t size = ::pread(memory.get(), bytes.data(), bytes.size(),
                               static_cast<off_t>(like_ours ? ours : code.start));
  UniqueFd copy = NewMemoryFile("vdso");
  if (size <= 0 || ::write(copy.get(), bytes.data(), static_cast<std::size_t>(size)) != size) {
    return std::nullopt;
  }
  return ElfFile::Open(std::move(copy));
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
  if (reachable) return image;

  image->name_is_taken = ::access(image->path.c_str(), F_OK) == 0;
  // With no build ID, nothing would warn a report off the file that is there now.
  if (image->name_is_taken && image->build_id.empty()) image->path.clear();
  if (file && file->elf) {
    image->snapshot = SnapshotOf(*file->elf);
    image->snapshot_is_private = (file->status.st_mode & S_IROTH) == 0;
  }
  return image;
}

}  // namespace

Location UserImages::Locate(std::uint32_t pid, Process& process, Region& region,
                            std::uint64_t address) {
  const MappedCode& code = region.code;
  if (const Image* const file = FileOf(pid, region)) {
    return {file, address - code.start + code.file_offset};
  }
  ImagePtr& image = process.anonymous[{code.start, code.end}];
  if (!image) image = NewAnonymous(pid, code);
  return {image.get(), address - code.start};
}

const Image* UserImages::FileOf(std::uint32_t pid, Region& region) {
  if (!region.file)
    region.file = IsAnonymousName(region.code.name) ? nullptr : FindFile(pid, region.code);
  return region.file->get();
}

ImagePtr UserImages::FindFile(std::uint32_t pid, const MappedCode& code) {
  const std::optional<MappedFile> file = FindMappedFile(pid, code);
  // JIT compilers map a memfd twice, to write and to run. Only a program in one is an image.
  if (IsMemfd(code.name) && code.build_id.empty() && !(file && file->elf)) return nullptr;
  const bool reachable = file && !file->host_path.empty();
  ImagePtr& image = files_[{reachable ? file->host_path : PathOf(code), IdentityOf(code, file)}];
  // What was learnt from an earlier process serves one whose file cannot be found.
  const bool has_changed = file && image &&
                           (image->mtime != static_cast<std::uint64_t>(file->status.st_mtime) ||
                            reachable == (image->snapshot != nullptr));
  if (!image || has_changed) {
    const std::shared_ptr<Image> fresh = NewFileImage(code, file);
    if (file && file->elf) fresh->unwind_table = UnwindTableOf(*file->elf);
    image = fresh;
  }
  return image;
}

std::shared_ptr<UnwindTable> UserImages::UnwindTableOf(const ElfFile& file) {
  if (!reads_unwind_tables_ || unwind_bytes_ > kMaxUnwindBytes) return nullptr;
  std::shared_ptr<UnwindTable> table = UnwindTable::Of(file);
  if (table) unwind_bytes_ += table->size();
  return table;
}

ImagePtr UserImages::NewAnonymous(std::uint32_t pid, const MappedCode& code) {
  auto image = std::make_shared<Image>();
  image->name = {ImageName::Kind::kAnonymous, LabelOf(code), pid, code.start, code.end};
  if (code.name == "[vdso]") {
    Image& shared = vdsos_[code.start >> 32 != 0 ? 1 : 0];
    if (const std::optional<ElfFile> elf = shared.snapshot ? std::nullopt : CopyVdso(pid, code)) {
      shared.snapshot = SnapshotOf(*elf);
      shared.unwind_table = UnwindTableOf(*elf);
    }
    image->snapshot = shared.snapshot;
    image->unwind_table = shared.unwind_table;
  }
  return image;
}

void UserImages::Sweep() {
  constexpr std::size_t kMany = 2048;
  const bool many = files_.size() > kMany || unwind_bytes_ > kMaxUnwindBytes / 4;
  std::erase_if(files_, [&](const auto& entry) {
    return entry.second.use_count() == 1 && (many || entry.second->snapshot);
  });
  unwind_bytes_ = 0;
  for (const auto& [key, image] : files_) {
    if (image->unwind_table) unwind_bytes_ += image->unwind_table->size();
  }
}

}  // namespace op
