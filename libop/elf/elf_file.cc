// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/elf/elf_file.h"

#include <gelf.h>

#include <algorithm>

#include "libop/base/text.h"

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

std::vector<GElf_Phdr> Segments(Elf* elf) {
  std::size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0) return {};
  std::vector<GElf_Phdr> segments(std::min(count, kMaxSegments));
  for (std::size_t index = 0; index < segments.size(); ++index) {
    if (gelf_getphdr(elf, static_cast<int>(index), &segments[index]) == nullptr) return {};
  }
  return segments;
}

std::string BuildIdAt(Elf* elf, std::uint64_t offset, std::uint64_t size) {
  if (size > kMaxNotesSize) return "";
  const Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<off_t>(offset), size, ELF_T_NHDR);
  if (data == nullptr) return "";
  return BuildIdInNotes({static_cast<const std::byte*>(data->d_buf), data->d_size});
}

const Section* FindSymbolTable(const std::vector<Section>& sections) {
  for (const unsigned type : {unsigned{SHT_SYMTAB}, unsigned{SHT_DYNSYM}}) {
    for (const Section& section : sections) {
      const GElf_Shdr& table = section.header;
      if (table.sh_type != type || table.sh_link >= sections.size()) continue;
      const GElf_Shdr& names = sections[table.sh_link].header;
      if (table.sh_size <= kMaxTableSize && names.sh_size <= kMaxTableSize &&
          ((table.sh_flags | names.sh_flags) & SHF_COMPRESSED) == 0) {
        return &section;
      }
    }
  }
  return nullptr;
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

void ElfFile::Close::operator()(Elf* elf) const { elf_end(elf); }

std::optional<ElfFile> ElfFile::Open(UniqueFd fd) {
  elf_version(EV_CURRENT);
  Elf* const elf = elf_begin(fd.get(), ELF_C_READ, nullptr);
  ElfFile file(std::move(fd), elf);
  if (elf == nullptr || elf_kind(elf) != ELF_K_ELF) return std::nullopt;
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
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf_.get(), &names) != 0) return std::nullopt;
  for (const auto& [handle, header] : Sections(elf_.get())) {
    const char* const name = elf_strptr(elf_.get(), names, header.sh_name);
    if (name != nullptr && std::string_view(name) == ".text") {
      return Code{{header.sh_addr, header.sh_addr + header.sh_size}, header.sh_offset};
    }
  }
  return std::nullopt;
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

std::vector<CodeSymbol> ElfFile::CodeSymbols() const {
  const std::vector<Section> sections = Sections(elf_.get());
  const Section* const table = FindSymbolTable(sections);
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
    const char* const name = elf_strptr(elf_.get(), table->header.sh_link, symbol.st_name);
    if (name == nullptr || *name == '\0') continue;
    symbols.push_back(
        {symbol.st_value, symbol.st_size, name, GELF_ST_BIND(symbol.st_info) != STB_LOCAL});
    name_bytes += symbols.back().name.size();
  }
  return symbols;
}

}  // namespace op
