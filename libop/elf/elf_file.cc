// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/elf/elf_file.h"

#include <gelf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/elf/go_table.h"
#include "libop/elf/loaded_image.h"

namespace op {
namespace {

// Far above any real file, and low enough that a crafted one cannot exhaust the recorder.
constexpr std::uint64_t kMaxNotesSize = 1 << 16;
constexpr std::uint64_t kMaxTableSize = 256 << 20;
constexpr std::size_t kMaxSegments = 256;
constexpr std::size_t kMaxBuildIdSize = 64;

struct Section {
  Elf_Scn* handle;
  GElf_Shdr header;
};

// Indexed by section number.
std::vector<Section> Sections(Elf* elf) {
  std::vector<Section> sections(1);
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf, handle)) != nullptr;) {
    Section section{handle, {}};
    if (gelf_getshdr(handle, &section.header) == nullptr) break;
    sections.push_back(section);
  }
  return sections;
}

std::optional<GElf_Shdr> FindNamed(Elf* elf, std::string_view wanted) {
  const std::vector<Section> sections = Sections(elf);
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0 || names >= sections.size() ||
      sections[names].header.sh_size > kMaxTableSize ||
      (sections[names].header.sh_flags & SHF_COMPRESSED) != 0) {
    return std::nullopt;
  }
  for (const auto& [handle, header] : sections) {
    const char* const name = elf_strptr(elf, names, header.sh_name);
    if (name != nullptr && name == wanted) return header;
  }
  return std::nullopt;
}

std::vector<GElf_Phdr> Segments(Elf* elf) {
  std::size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0) return {};
  std::vector<GElf_Phdr> segments(std::min(count, kMaxSegments));
  for (std::size_t index = 0; index < segments.size(); ++index) {
    if (gelf_getphdr(elf, static_cast<int>(index), &segments[index]) == nullptr) return {};
  }
  return segments;
}

// libelf sets up every section as it opens a file, and a sparse one can claim billions. Beyond
// 65,279 their number is in the first section's header.
template <typename FileHeader, typename SectionHeader>
std::uint64_t ExtendedSectionCount(int fd, bool is_foreign) {
  FileHeader file{};
  SectionHeader first{};
  if (::pread(fd, &file, sizeof file, 0) != sizeof file || file.e_shnum != 0 || file.e_shoff == 0)
    return 0;
  if (is_foreign) return std::numeric_limits<std::uint64_t>::max();
  return ::pread(fd, &first, sizeof first, static_cast<off_t>(file.e_shoff)) == sizeof first
             ? first.sh_size
             : 0;
}

bool ClaimsTooManySections(int fd) {
  constexpr std::uint64_t kMaxSections = 1 << 18;
  std::array<char, EI_NIDENT> start{};
  if (::pread(fd, start.data(), start.size(), 0) != std::ssize(start)) return false;
  const bool is_foreign =
      (start[EI_DATA] == ELFDATA2MSB) != (std::endian::native == std::endian::big);
  return (start[EI_CLASS] == ELFCLASS64
              ? ExtendedSectionCount<Elf64_Ehdr, Elf64_Shdr>(fd, is_foreign)
              : ExtendedSectionCount<Elf32_Ehdr, Elf32_Shdr>(fd, is_foreign)) > kMaxSections;
}

std::string BuildIdAt(Elf* elf, std::uint64_t offset, std::uint64_t size) {
  if (size > kMaxNotesSize) return "";
  const Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<off_t>(offset), size, ELF_T_NHDR);
  if (data == nullptr) return "";
  return BuildIdInNotes({static_cast<const std::byte*>(data->d_buf), data->d_size});
}

bool IsOversized(const GElf_Shdr& table, const GElf_Shdr& names) {
  return std::max(table.sh_size, names.sh_size) > kMaxTableSize;
}

const Section* FindSymbolTable(const std::vector<Section>& sections) {
  for (const unsigned type : {unsigned{SHT_SYMTAB}, unsigned{SHT_DYNSYM}}) {
    for (const Section& section : sections) {
      const GElf_Shdr& table = section.header;
      if (table.sh_type != type || table.sh_link >= sections.size()) continue;
      const GElf_Shdr& names = sections[table.sh_link].header;
      if (!IsOversized(table, names) && ((table.sh_flags | names.sh_flags) & SHF_COMPRESSED) == 0) {
        return &section;
      }
    }
  }
  return nullptr;
}

std::vector<CodeSymbol> ReadSymbolTable(Elf* elf, const std::vector<Section>& sections,
                                        const Section* table) {
  Elf_Data* const data = table != nullptr ? elf_getdata(table->handle, nullptr) : nullptr;
  if (data == nullptr) return {};

  std::vector<CodeSymbol> symbols;
  std::size_t name_bytes = 0;  // symbols can share one long name, so the table's size is no bound
  GElf_Sym symbol;
  for (int index = 1; name_bytes <= kMaxTableSize && gelf_getsym(data, index, &symbol); ++index) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type == STT_SECTION || type == STT_FILE || symbol.st_shndx >= sections.size() ||
        (sections[symbol.st_shndx].header.sh_flags & SHF_EXECINSTR) == 0) {
      continue;
    }
    const char* const name = elf_strptr(elf, table->header.sh_link, symbol.st_name);
    if (name == nullptr || *name == '\0') continue;
    symbols.push_back(
        {symbol.st_value, symbol.st_size, name, GELF_ST_BIND(symbol.st_info) != STB_LOCAL});
    name_bytes += symbols.back().name.size();
  }
  return symbols;
}

std::vector<std::uint64_t> SortedStarts(const std::vector<CodeSymbol>& symbols) {
  std::vector<std::uint64_t> starts(symbols.size());
  std::ranges::transform(symbols, starts.begin(), &CodeSymbol::address);
  std::ranges::sort(starts);
  return starts;
}

void AddMissing(std::vector<CodeSymbol>& symbols, std::vector<CodeSymbol> more) {
  const std::vector<std::uint64_t> starts = SortedStarts(symbols);
  for (CodeSymbol& symbol : more) {
    if (!std::ranges::binary_search(starts, symbol.address)) symbols.push_back(std::move(symbol));
  }
}

// A snapshot has one section. In it, _init, which has no size, would run on through the PLT.
void EndAtSections(std::vector<CodeSymbol>& symbols, const std::vector<Section>& sections) {
  std::vector<std::uint64_t> ends;
  for (const auto& [handle, header] : sections) {
    if ((header.sh_flags & SHF_EXECINSTR) != 0) ends.push_back(header.sh_addr + header.sh_size);
  }
  std::ranges::sort(ends);
  const std::vector<std::uint64_t> starts = SortedStarts(symbols);
  for (CodeSymbol& symbol : symbols) {
    if (symbol.size != 0) continue;
    const auto end = std::ranges::upper_bound(ends, symbol.address);
    const auto next = std::ranges::upper_bound(starts, symbol.address);
    if (end != ends.end() && next != starts.end() && *end < *next)
      symbol.size = *end - symbol.address;
  }
}

}  // namespace

std::string BuildIdInNotes(Bytes notes) {
  const auto padded = [](std::size_t size) { return (size + 3) & ~std::size_t{3}; };
  for (std::size_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.size();) {
    const auto note = Load<Elf64_Nhdr>(notes, at);
    const std::size_t name = at + sizeof note;
    const std::size_t contents = name + padded(note.n_namesz);
    if (contents + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= kMaxBuildIdSize &&
        std::ranges::equal(notes.subspan(name, note.n_namesz),
                           std::as_bytes(std::span(ELF_NOTE_GNU)))) {
      return ToHex(notes.subspan(contents, note.n_descsz));
    }
    at = contents + padded(note.n_descsz);
  }
  return "";
}

std::string BuildIdPath(const std::string& build_id) {
  return fmt::format("{}/.build-id/{}/{}", kDebugRoot, build_id.substr(0, 2),
                     build_id.substr(std::min<std::size_t>(2, build_id.size())));
}

void ElfFile::Close::operator()(Elf* elf) const { elf_end(elf); }

std::optional<ElfFile> ElfFile::Open(UniqueFd fd, Access access) {
  if (ClaimsTooManySections(fd.get())) return std::nullopt;
  elf_version(EV_CURRENT);
  Elf* const elf =
      elf_begin(fd.get(), access == Access::kMap ? ELF_C_READ_MMAP : ELF_C_READ, nullptr);
  ElfFile file(std::move(fd), elf);
  if (elf == nullptr || elf_kind(elf) != ELF_K_ELF) return std::nullopt;
  if (access == Access::kMap) {
    if (elf_cntl(elf, ELF_C_FDREAD) != 0) return std::nullopt;
    file.fd_.Reset();
  }
  return file;
}

std::string ElfFile::BuildId() const {
  for (const GElf_Phdr& segment : Segments(elf_.get())) {
    if (segment.p_type != PT_NOTE) continue;
    std::string id = BuildIdAt(elf_.get(), segment.p_offset, segment.p_filesz);
    if (!id.empty()) return id;
  }
  // Modules and snapshots have no segments.
  for (const Section& section : Sections(elf_.get())) {
    if (section.header.sh_type != SHT_NOTE) continue;
    std::string id = BuildIdAt(elf_.get(), section.header.sh_offset, section.header.sh_size);
    if (!id.empty()) return id;
  }
  return "";
}

bool ElfFile::is_64_bit() const { return gelf_getclass(elf_.get()) == ELFCLASS64; }

std::optional<ElfFile::Code> ElfFile::TextSection() const {
  const std::optional<GElf_Shdr> text = FindNamed(elf_.get(), ".text");
  if (!text) return std::nullopt;
  return Code{{text->sh_addr, text->sh_addr + text->sh_size}, text->sh_offset};
}

std::optional<ElfFile::Contents> ElfFile::ReadSection(std::string_view name,
                                                      std::size_t limit) const {
  const std::optional<GElf_Shdr> header = FindNamed(elf_.get(), name);
  if (!header || header->sh_type == SHT_NOBITS || header->sh_size > limit) return std::nullopt;
  Contents contents{std::string(header->sh_size, '\0'), header->sh_addr};
  const ssize_t size = ::pread(fd_.get(), contents.bytes.data(), contents.bytes.size(),
                               static_cast<off_t>(header->sh_offset));
  if (size != std::ssize(contents.bytes)) return std::nullopt;
  return contents;
}

std::optional<ElfFile::Code> ElfFile::ExecutableSegment() const {
  std::optional<Code> largest;
  for (const GElf_Phdr& segment : Segments(elf_.get())) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    if (!largest || segment.p_filesz > largest->addresses.size()) {
      largest = Code{{segment.p_vaddr, segment.p_vaddr + segment.p_filesz}, segment.p_offset};
    }
  }
  return largest;
}

bool ElfFile::HasTooManySymbols() const {
  const std::vector<Section> sections = Sections(elf_.get());
  return std::ranges::any_of(sections, [&](const Section& section) {
    const GElf_Shdr& table = section.header;
    return table.sh_type == SHT_SYMTAB && table.sh_link < sections.size() &&
           IsOversized(table, sections[table.sh_link].header);
  });
}

std::vector<CodeSymbol> ElfFile::CodeSymbols() const {
  const std::vector<Section> sections = Sections(elf_.get());
  const Section* const table = FindSymbolTable(sections);
  std::vector<CodeSymbol> symbols = ReadSymbolTable(elf_.get(), sections, table);
  const LoadedImage image(elf_.get());
  if (image.segments().empty()) return symbols;

  // A whole .symtab has local functions, such as those of the C library's start-up code.
  if (table == nullptr ||
      (table->header.sh_type == SHT_SYMTAB && std::ranges::all_of(symbols, &CodeSymbol::global))) {
    AddMissing(symbols, image.DynamicSymbols());
  }
  // With no local symbols to end it, one that has no size would run on through other functions.
  if (table == nullptr || table->header.sh_type == SHT_DYNSYM)
    std::erase_if(symbols, [](const CodeSymbol& symbol) { return symbol.size == 0; });
  if (std::ranges::find(symbols, "runtime.main", &CodeSymbol::name) == symbols.end()) {
    if (const std::optional<GoTable> go = GoTable::Find(elf_.get()))
      AddMissing(symbols, go->Symbols());
  }
  EndAtSections(symbols, sections);
  return symbols;
}

}  // namespace op
