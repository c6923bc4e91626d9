// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "libop/elf/elf_file.h"

namespace op {

// A small ELF file that holds symbols and no code. Its one section, .text, takes no room but claims
// the addresses and the file offset of `code`, so any reader maps samples as for the real image.
// It is kept packed, as a kernel's would be half of the daemon's memory.
class Snapshot {
 public:
  // OProfile before 0.9.8 sees symbols only in a section that has contents. With kZeros, .text
  // comes after all that is written, and the file must be extended by its size.
  enum class Text : std::uint8_t { kEmpty, kZeros };

  explicit Snapshot(const ElfFile::Code& code, const std::vector<CodeSymbol>& symbols = {});

  // Symbols outside the code, or 4 GB into it, are left out.
  void Add(std::uint64_t address, std::uint64_t size, std::string_view name, bool global);
  void Reserve(std::size_t symbols);
  void EndCodeAt(std::uint64_t address);

  std::uint64_t code_size() const { return code_.addresses.size(); }
  std::size_t file_size() const;
  void Write(const std::function<void(std::string_view)>& write, Text text = Text::kEmpty) const;
  std::string Contents() const;

 private:
  struct Entry {
    std::uint32_t offset;
    std::uint32_t name : 31;
    std::uint32_t global : 1;
  };

  std::string Headers(Text text) const;

  ElfFile::Code code_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> sizes_;  // up to the last that is known
  std::string names_;
};

}  // namespace op
