// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/symbols/dwarf_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "libop/base/files.h"
#include "opreport/symbols/elf_object.h"

namespace op::report {
namespace {

class DwarfLines final : public LineReader {
 public:
  explicit DwarfLines(const ElfObject& file)
      : file_(file),
        fd_(OpenRegularFile(file.plain_path())),
        dwarf_(dwarf_begin(fd_.get(), DWARF_C_READ), dwarf_end) {
    // Clang writes no index of addresses, so the units themselves are asked.
    Dwarf_Die unit;
    for (Dwarf_CU* handle = nullptr;
         dwarf_get_units(dwarf_.get(), handle, &handle, nullptr, nullptr, &unit, nullptr) == 0;) {
      Dwarf_Addr base = 0, start = 0, end = 0;
      for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
        // Code that the linker dropped is said to be at 0.
        if (start < end && file.SectionAt(start) != nullptr)
          ranges_.try_emplace(start, Range{end, unit});
      }
    }
  }

  bool empty() const { return ranges_.empty(); }

  std::optional<Line> FindLine(std::uint64_t address, const Symbol& function) override {
    const std::optional<Line> line = RowAt(address);
    if (line && line->number != 0) return line;
    const std::optional<Line> guess = line ? line : FileOfSymbol(function);
    for (std::uint64_t ahead = address + 1;
         guess && ahead < std::min(address + kPrologueSize, function.end()); ++ahead) {
      if (const std::optional<Line> next = RowAt(ahead); next && next->number != 0) return next;
    }
    return guess;
  }

 private:
  struct Range {
    std::uint64_t end;
    Dwarf_Die unit;
  };
  // The rows of the unit that was asked last, and where in them.
  struct Cursor {
    Dwarf_Lines* rows = nullptr;
    std::size_t count = 0;
    std::size_t next = 0;
    AddressRange addresses;
    std::optional<Line> line;
  };

  std::uint64_t AddressOfRow(std::size_t index) const {
    Dwarf_Addr address = 0;
    return index < cursor_.count &&
                   dwarf_lineaddr(dwarf_onesrcline(cursor_.rows, index), &address) == 0
               ? address
               : ~std::uint64_t{0};
  }

  std::optional<Line> RowAt(std::uint64_t address) {
    if (cursor_.addresses.Contains(address)) return cursor_.line;
    auto range = ranges_.upper_bound(address);
    if (range == ranges_.begin() || address >= (--range)->second.end) return std::nullopt;
    Dwarf_Die& unit = range->second.unit;
    Dwarf_Lines* rows = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrclines(&unit, &rows, &count) != 0) return std::nullopt;
    const std::size_t hint =
        rows == cursor_.rows && address >= cursor_.addresses.end ? cursor_.next : 0;
    cursor_ = {rows, count};
    cursor_.next = FirstRowAfter(address, hint);
    if (cursor_.next == 0) return std::nullopt;
    cursor_.addresses = {address, std::min(AddressOfRow(cursor_.next), range->second.end)};
    return cursor_.line = LineOf(dwarf_onesrcline(rows, cursor_.next - 1), unit);
  }

  // It is seldom far beyond `low`.
  std::size_t FirstRowAfter(std::uint64_t address, std::size_t low) const {
    std::size_t high = low;
    for (std::size_t step = 1; high < cursor_.count && AddressOfRow(high) <= address; step *= 2) {
      low = high + 1;
      high = std::min(high + step, cursor_.count);
    }
    while (low < high) {
      const std::size_t middle = low + (high - low) / 2;
      if (AddressOfRow(middle) <= address) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  std::optional<Line> LineOf(Dwarf_Line* row, Dwarf_Die& unit) {
    bool is_end = true;
    int number = 0;
    const char* const name = dwarf_linesrc(row, nullptr, nullptr);
    if (name == nullptr || dwarf_lineendsequence(row, &is_end) != 0 || is_end ||
        dwarf_lineno(row, &number) != 0) {
      return std::nullopt;
    }
    const auto [path, is_new] = paths_.try_emplace(name, name);
    if (Dwarf_Attribute attribute; is_new && *name != '/') {
      const char* const folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
      const std::string prefix = folder != nullptr ? std::string(folder) + '/' : "";
      if (!path->second.starts_with(prefix)) path->second.insert(0, prefix);
    }
    return Line{path->second, static_cast<unsigned>(number)};
  }

  std::optional<Line> FileOfSymbol(const Symbol& function) {
    if (!files_of_symbols_) files_of_symbols_ = file_.SourceFilesOfSymbols();
    const auto found = files_of_symbols_->find(function.address);
    return found != files_of_symbols_->end() ? std::optional(Line{found->second}) : std::nullopt;
  }

  const ElfObject& file_;
  UniqueFd fd_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_;
  std::map<std::uint64_t, Range> ranges_;  // by their starts
  Cursor cursor_;
  std::unordered_map<const char*, std::string> paths_;
  std::optional<std::map<std::uint64_t, std::string_view>> files_of_symbols_;
};

}  // namespace

std::unique_ptr<LineReader> ReadDwarfLines(const ElfObject& file) {
  if (file.needs_relocating()) return nullptr;
  auto lines = std::make_unique<DwarfLines>(file);
  return lines->empty() ? nullptr : std::move(lines);
}

}  // namespace op::report
