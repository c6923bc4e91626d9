// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/elf/snapshot.h"

#include <elf.h>

#include <array>
#include <bit>

namespace op {
namespace {

#if defined(__x86_64__) || defined(__i386__)
constexpr Elf64_Half kMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr Elf64_Half kMachine = EM_AARCH64;
#else
constexpr Elf64_Half kMachine = EM_NONE;
#endif

enum SectionIndex : Elf64_Half { kText = 1, kSymbols, kNames, kSectionCount };

template <typename T>
void Append(std::string& file, const T& value) {
  file += AsText(std::as_bytes(std::span(&value, 1)));
}

Elf64_Word AddName(std::string& names, std::string_view name) {
  const auto offset = static_cast<Elf64_Word>(names.size());
  names.append(name).push_back('\0');
  return offset;
}

Elf64_Ehdr FileHeader() {
  constexpr unsigned char kOrder =
      std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
  return {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, kOrder, EV_CURRENT},
          .e_type = ET_EXEC,
          .e_machine = kMachine,
          .e_version = EV_CURRENT,
          .e_shoff = sizeof(Elf64_Ehdr),
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_shentsize = sizeof(Elf64_Shdr),
          .e_shnum = kSectionCount,
          .e_shstrndx = kNames};
}

}  // namespace

std::string BuildSnapshot(const ElfFile::Code& code, const std::vector<CodeSymbol>& symbols) {
  std::string names(1, '\0');
  std::string table(sizeof(Elf64_Sym), '\0');
  std::size_t first_global = 0;
  for (const bool global : {false, true}) {  // ELF wants the local symbols first
    first_global = table.size() / sizeof(Elf64_Sym);
    const unsigned char info =
        global ? ELF64_ST_INFO(STB_GLOBAL, STT_FUNC) : ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
    for (const CodeSymbol& symbol : symbols) {
      if (symbol.global != global || !code.addresses.Contains(symbol.address)) continue;
      Append(table, Elf64_Sym{AddName(names, symbol.name), info, STV_DEFAULT, kText, symbol.address,
                              symbol.size});
    }
  }

  std::array<Elf64_Shdr, kSectionCount> sections{};
  const std::size_t table_offset = sizeof(Elf64_Ehdr) + sizeof sections;
  sections[kText] = {.sh_name = AddName(names, ".text"),
                     .sh_type = SHT_NOBITS,
                     .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                     .sh_addr = code.addresses.start,
                     .sh_offset = code.file_offset,
                     .sh_size = code.addresses.size(),
                     .sh_addralign = 1};
  sections[kSymbols] = {.sh_name = AddName(names, ".symtab"),
                        .sh_type = SHT_SYMTAB,
                        .sh_offset = table_offset,
                        .sh_size = table.size(),
                        .sh_link = kNames,
                        .sh_info = static_cast<Elf64_Word>(first_global),
                        .sh_addralign = alignof(Elf64_Sym),
                        .sh_entsize = sizeof(Elf64_Sym)};
  sections[kNames] = {.sh_name = AddName(names, ".strtab"),
                      .sh_type = SHT_STRTAB,
                      .sh_offset = table_offset + table.size(),
                      .sh_size = names.size(),
                      .sh_addralign = 1};

  std::string file;
  file.reserve(table_offset + table.size() + names.size());
  Append(file, FileHeader());
  Append(file, sections);
  file += table;
  file += names;
  return file;
}

std::uint64_t GiveSnapshotContents(std::string& snapshot) {
  constexpr std::size_t kTextHeader = sizeof(Elf64_Ehdr) + kText * sizeof(Elf64_Shdr);
  auto text = Load<Elf64_Shdr>(AsBytes(snapshot), kTextHeader);
  text.sh_type = SHT_PROGBITS;
  text.sh_offset = snapshot.size();
  Store(std::as_writable_bytes(std::span(snapshot)), kTextHeader, text);
  return text.sh_offset + text.sh_size;
}

}  // namespace op
