// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/bytes.h"
#include "libop/base/files.h"

struct Elf;

namespace op {

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool Contains(std::uint64_t address) const { return address >= start && address < end; }
  std::uint64_t size() const { return end - start; }
  bool operator==(const AddressRange&) const = default;
};

// A symbol in code.
struct CodeSymbol {
  std::uint64_t address = 0;
  std::uint64_t size = 0;  // 0 if unknown: it then runs to the next symbol
  std::string name;
  bool global = false;

  bool operator==(const CodeSymbol&) const = default;
};

// The GNU build ID among ELF notes, in hex, or "".
std::string BuildIdInNotes(Bytes notes);

// Where a file with this build ID is installed. Its debug file has ".debug" added.
inline constexpr const char* kDebugRoot = "/usr/lib/debug";
std::string BuildIdPath(const std::string& build_id);

// An ELF file, which may be damaged or hostile.
class ElfFile {
 public:
  // Addresses of code, and where in the file they start.
  struct Code {
    AddressRange addresses;
    std::uint64_t file_offset = 0;
  };

  struct Contents {
    std::string bytes;
    std::uint64_t address = 0;
  };

  enum class Access : std::uint8_t {
    kRead,  // for the recorder, which must survive a file that shrinks meanwhile
    kMap,   // for reports, which hold more files than a process may have descriptors
  };

  // Nothing if it is not ELF.
  static std::optional<ElfFile> Open(UniqueFd fd, Access access = Access::kRead);

  Elf* handle() const { return elf_.get(); }

  std::string BuildId() const;  // in hex, or ""
  bool is_64_bit() const;
  std::optional<Code> TextSection() const;
  // Nothing if it is absent, unreadable or larger than `limit`. Only with kRead.
  std::optional<Contents> ReadSection(std::string_view name, std::size_t limit) const;
  // The largest executable segment.
  std::optional<Code> ExecutableSegment() const;
  // From .symtab, or else .dynsym, in the table's order.
  std::vector<CodeSymbol> CodeSymbols() const;
  // Whether CodeSymbols passes over .symtab for its size.
  bool HasTooManySymbols() const;

 private:
  struct Close {
    void operator()(Elf* elf) const;
  };
  ElfFile(UniqueFd fd, Elf* elf) : fd_(std::move(fd)), elf_(elf) {}

  UniqueFd fd_;
  std::unique_ptr<Elf, Close> elf_;
};

}  // namespace op
