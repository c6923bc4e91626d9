// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/symbols/binary.h"

#include <bit>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/unwind/eh_frame.h"
#include "opreport/symbols/bfd_reader.h"
#include "opreport/symbols/dwarf_lines.h"

namespace op::report {
namespace {

using Extent = SymbolTable::Extent;
using Table = ElfObject::Table;

void Append(std::vector<ListedSymbol>& symbols, const std::vector<ListedSymbol>& more) {
  symbols.insert(symbols.end(), more.begin(), more.end());
}

bool IsPlt(const ElfObject::Section& section) {
  return section.name.starts_with(".plt") || section.name == ".iplt";
}

// libbfd names the stub of an indirect function by its resolver's address: "*ABS*+0x9f550@plt".
std::string StubName(std::string_view name, const SymbolTable& symbols) {
  constexpr std::string_view kPrefix = "*ABS*+";
  if (!name.starts_with(kPrefix)) return std::string(name);
  const auto address =
      ParseNumber(name.substr(kPrefix.size(), name.find('@') - kPrefix.size()), 16);
  const Symbol* const resolver = address ? symbols.Find(*address) : nullptr;
  return resolver != nullptr ? fmt::format("{}@plt", resolver->name) : std::string(name);
}

}  // namespace

Binary::Binary(ImageFiles files, bool is_jit_object, const Notify& notify)
    : files_(std::move(files)), keys_are_in_regions_(is_jit_object) {
  if (!files_.code && files_.debug && !files_.debug->has_code()) files_.debug->RestoreFileOffsets();
  for (const ElfObject* file : {files_.code.get(), files_.debug.get(), files_.snapshot.get()}) {
    if (layout_ == nullptr) layout_ = file;
    if (line_source_ == nullptr && file != nullptr && file->has_debug_info()) line_source_ = file;
  }
  if (layout_ == nullptr) return;
  if (const ElfObject::Section* text = layout_->text()) text_start_ = text->addresses.start;
  ReadSymbols(notify);
}

Binary::Binary(std::string perf_map)
    : keys_are_in_regions_(true),
      perf_map_(std::move(perf_map)),
      symbols_(ParsePerfMap(perf_map_)) {}

// A snapshot for an old reader has a .text of zeros, which is no code either.
const ElfObject* Binary::code() const {
  const bool is_real = layout_ != nullptr && layout_ != files_.snapshot.get();
  return is_real && layout_->has_code() ? layout_ : nullptr;
}

// Prelinking moves a library but not its debug file, and a snapshot has an origin of its own.
std::uint64_t Binary::ShiftFrom(const ElfObject& other) const {
  if (&other == layout_ || !text_start_) return 0;
  const ElfObject::Section* const text = other.text();
  return text != nullptr ? *text_start_ - text->addresses.start : 0;
}

void Binary::ReadSymbols(const Notify& notify) {
  const auto read = [&](const std::unique_ptr<ElfObject>& file, Table table) {
    return file ? file->Symbols(table, ShiftFrom(*file)) : std::vector<ListedSymbol>();
  };
  // A kernel's snapshot also covers what its file does not, such as a module's other sections.
  symbols_ = {read(files_.snapshot, Table::kFull), Extent::kSizeOrToNext};
  if (!symbols_.empty()) return;

  std::vector<ListedSymbol> listed = read(files_.code, Table::kFull);
  Append(listed, read(files_.debug, Table::kFull));
  symbols_ = {std::move(listed), Extent::kToNext};
  if (!symbols_.empty() || !files_.code) return;

  try {
    mini_debug_info_ = files_.code->OpenMiniDebugInfo();
  } catch (const Error& error) {
    notify(fmt::format("warning: skipped the embedded symbols of {}: {}", files_.code->path(),
                       error.Describe()));
  }
  listed = read(files_.code, Table::kDynamic);
  Append(listed, read(mini_debug_info_, Table::kFull));
  symbols_ = {std::move(listed), Extent::kOwnSize};
}

void Binary::NameRanges(std::string_view prefix) {
  const ElfObject::Section* const section = code() ? code()->DataSection(".eh_frame") : nullptr;
  if (section == nullptr || code()->is_big_endian() != (std::endian::native == std::endian::big))
    return;
  const EhFrame entries(AsBytes(code()->Contents(*section)), section->addresses.start,
                        code()->is_64_bit());
  std::vector<ListedSymbol> listed;
  for (const EhFrame::Function& function : entries.functions()) {
    range_names_.push_back(fmt::format("{}+{:#x}", prefix, function.code.start));
    listed.push_back(
        {{function.code.start, function.code.size(), range_names_.back()}, function.code.end});
  }
  ranges_ = {std::move(listed), Extent::kOwnSize};
}

void Binary::ReadPlt() {
  std::vector<ListedSymbol> listed;
  if (code() != nullptr) {
    BfdReader reader(code()->plain_path());
    listed = reader.PltSymbols();
    for (const ListedSymbol& stub : listed) {
      plt_names_.push_back(StubName(stub.symbol.name, symbols_));
    }
    for (std::size_t i = 0; i < listed.size(); ++i) listed[i].symbol.name = plt_names_[i];
  }
  // The code before the first stub, and stubs that have no name, take that of their section.
  for (const ElfObject::Section& section : layout_->sections()) {
    if (!IsPlt(section)) continue;
    listed.push_back({{section.addresses.start, 0, section.name}, section.addresses.end, true});
  }
  plt_.emplace(std::move(listed), Extent::kToNext);
}

std::optional<std::uint64_t> Binary::AddressOf(std::uint64_t key, const KeyOrigin& origin) const {
  if (keys_are_in_regions_) return origin.region_start + key;
  if (layout_ == nullptr) return std::nullopt;
  if (origin.is_kernel && text_start_) return *text_start_ + key;
  for (const ElfObject::Section& section : layout_->sections()) {
    const std::uint64_t within = key - section.file_offset;
    if (within < section.addresses.size()) return section.addresses.start + within;
  }
  return std::nullopt;
}

const Symbol* Binary::SymbolAt(std::uint64_t address) {
  if (const Symbol* const symbol = symbols_.Find(address)) return symbol;
  const ElfObject::Section* const section = layout_ ? layout_->SectionAt(address) : nullptr;
  if (section == nullptr || !IsPlt(*section)) return ranges_.Find(address);
  if (!plt_) ReadPlt();
  return plt_ ? plt_->Find(address) : nullptr;
}

std::optional<LineReader::Line> Binary::LineAt(std::uint64_t address, const Symbol& symbol) {
  if (line_source_ == nullptr) return std::nullopt;
  if (!lines_) {
    line_shift_ = ShiftFrom(*line_source_);
    lines_ = ReadDwarfLines(*line_source_);
    if (!lines_) lines_ = std::make_unique<BfdReader>(line_source_->plain_path());
  }
  return lines_->FindLine(address - line_shift_,
                          {symbol.address - line_shift_, symbol.size, symbol.name});
}

std::string_view Binary::Instructions(std::uint64_t address, std::uint64_t size) const {
  const ElfObject::Section* const section = code() ? code()->SectionAt(address) : nullptr;
  if (section == nullptr) return "";
  const std::string_view contents = code()->Contents(*section);
  const std::uint64_t within = address - section->addresses.start;
  return within < contents.size() ? contents.substr(within, size) : "";
}

}  // namespace op::report
