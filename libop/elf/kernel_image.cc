// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/elf/kernel_image.h"

#include <algorithm>
#include <fstream>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/elf/snapshot.h"
#include "libop/elf/symbol_list.h"

namespace op {
namespace {

KernelImage FromElf(const ElfFile& elf) {
  const std::optional<ElfFile::Code> text = elf.TextSection();
  if (!text) throw Error("it has no .text section", "give the kernel's uncompressed image");
  KernelImage image{text->addresses, elf.CodeSymbols(), elf.BuildId(), true};
  if (image.symbols.empty()) {
    throw Error("it has been stripped of its symbols",
                "use the file of the debug package, a System.map or a copy of /proc/kallsyms");
  }
  return image;
}

KernelImage FromList(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error("it is compressed, or no kernel image",
                "use an uncompressed ELF file, a System.map or a copy of /proc/kallsyms");
  }
  return KernelImageOf(ParseSymbolList(text).kernel);
}

// A list may have come from a running kernel. Only upper-half kernels are ever moved.
std::uint64_t WithoutSlide(std::uint64_t start) {
  if (start >> 63 == 0) return start;
  return kLinuxImageArea.Contains(start) ? kLinuxLinkAddress + start % kKaslrStep : 0;
}

// Nothing unless the list has _stext and later _etext, with their addresses.
std::optional<RunningKernel> ScanFromStartToEnd(const fs::path& kallsyms) {
  constexpr std::size_t kManySymbols = 1 << 18;
  std::ifstream lines(kallsyms.string());
  std::vector<CodeSymbol> before_start;
  std::optional<RunningKernel> kernel;
  std::size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::optional<SymbolLine> symbol = ParseSymbolLine(line, ++number);
    if (!symbol) continue;
    if (!kernel && symbol->name == "_stext" && symbol->address != 0) {
      kernel.emplace(RunningKernel{
          {symbol->address}, Snapshot(ElfFile::Code{{WithoutSlide(symbol->address), UINT64_MAX}})});
      kernel->snapshot.Reserve(kManySymbols);
      for (const CodeSymbol& other : before_start) {
        if (other.address == symbol->address)
          kernel->snapshot.Add(WithoutSlide(other.address), 0, other.name, other.global);
      }
    }
    if (!kernel)
      before_start.push_back({symbol->address, 0, std::string(symbol->name), symbol->global});
    if (!kernel || symbol->address < kernel->text.start) continue;
    const std::uint64_t address =
        symbol->address - kernel->text.start + WithoutSlide(kernel->text.start);
    if (symbol->name == "_etext") {
      kernel->text.end = symbol->address;
      kernel->snapshot.EndCodeAt(address);
      return kernel;
    }
    kernel->snapshot.Add(address, 0, symbol->name, symbol->global);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> KernelImage::Find(std::string_view name) const {
  const auto found = std::ranges::find(symbols, name, &CodeSymbol::name);
  return found != symbols.end() ? std::optional(found->address) : std::nullopt;
}

Snapshot KernelImage::TakeSnapshot() const {
  const std::uint64_t start = is_elf ? text.start : WithoutSlide(text.start);
  Snapshot snapshot(ElfFile::Code{{start, start + text.size()}});
  for (const CodeSymbol& symbol : symbols) {
    if (text.Contains(symbol.address))
      snapshot.Add(symbol.address - text.start + start, symbol.size, symbol.name, symbol.global);
  }
  return snapshot;
}

RunningKernel ReadRunningKernel(const fs::path& kallsyms) {
  if (std::optional<RunningKernel> kernel = ScanFromStartToEnd(kallsyms)) return std::move(*kernel);
  const KernelImage image = KernelImageOf(ParseSymbolList(ReadFile(kallsyms)).kernel);
  return {image.text, image.TakeSnapshot()};
}

KernelImage KernelImageOf(std::vector<CodeSymbol> symbols) {
  constexpr std::uint64_t kLastFunctionSize = 4096;  // a guess: lists give no sizes
  KernelImage image{.symbols = std::move(symbols)};
  const auto [first, last] = std::ranges::minmax_element(image.symbols, {}, &CodeSymbol::address);
  image.text = {image.Find("_stext").value_or(first->address),
                image.Find("_etext").value_or(last->address + kLastFunctionSize)};
  if (image.text.end <= image.text.start) throw Error("its code ends before it starts");
  return image;
}

KernelImage ReadKernelImage(const fs::path& path) {
  UniqueFd file = OpenRegularFile(path);
  try {
    const std::optional<ElfFile> elf = ElfFile::Open(std::move(file));
    return elf ? FromElf(*elf) : FromList(ReadFile(path));
  } catch (const Error& error) {
    throw Error(fmt::format("{} is not usable: {}", path.string(), error.what()), error.remedy());
  }
}

AddressRange ParseAddressRange(std::string_view text, std::string_view option) {
  const std::vector<std::string_view> ends = Split(text, ',');
  const auto start = ParseNumber(Trim(ends.front()), 16);
  const auto end = ParseNumber(Trim(ends.back()), 16);
  if (ends.size() != 2 || !start || !end || *end < *start) {
    throw Error(fmt::format("\"{}\" is no address range for {}", text, option),
                "give START,END in hex");
  }
  return {*start, *end};
}

}  // namespace op
