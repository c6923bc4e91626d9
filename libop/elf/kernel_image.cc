// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/elf/kernel_image.h"

#include <algorithm>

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

}  // namespace

std::optional<std::uint64_t> KernelImage::Find(std::string_view name) const {
  const auto found = std::ranges::find(symbols, name, &CodeSymbol::name);
  return found != symbols.end() ? std::optional(found->address) : std::nullopt;
}

std::string KernelImage::Snapshot() const {
  // A list may have come from a running kernel. Only upper-half kernels are ever moved.
  std::uint64_t start = text.start;
  if (!is_elf && text.start >> 63 != 0) {
    start = kLinuxImageArea.Contains(text.start) ? kLinuxLinkAddress + text.start % kKaslrStep : 0;
  }
  std::vector<CodeSymbol> moved;
  for (const CodeSymbol& symbol : symbols) {
    if (!text.Contains(symbol.address)) continue;
    moved.push_back(symbol);
    moved.back().address += start - text.start;
  }
  return BuildSnapshot({{start, start + text.size()}}, moved);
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
