// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/elf/symbol_list.h"

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

constexpr std::string_view kCodeTypes = "tTwW";
// Marks the padding before each function, where nothing runs. It would double the table.
constexpr std::string_view kPaddingPrefix = "__pfx_";

// Some linkers give the ends of the code no code type.
bool MarksCodeLimit(std::string_view name) {
  return name == "_text" || name == "_stext" || name == "_etext";
}

}  // namespace

std::optional<SymbolLine> ParseSymbolLine(std::string_view line, std::size_t number) {
  std::string_view rest = line;
  const std::string_view address_text = TakeWord(rest), type = TakeWord(rest),
                         name = TakeWord(rest), module = TakeWord(rest);
  const bool undefined =
      address_text.size() == 1 && !type.empty() && name.empty();  // nm gives it no address
  if (address_text.empty() || address_text.starts_with('#') || undefined) return std::nullopt;
  if (line.find("The real System.map") != std::string_view::npos) {
    throw Error("it is Debian's stub, which holds no symbols",
                "use a copy of /proc/kallsyms, or the System.map of the -dbg package");
  }
  const std::optional<std::uint64_t> address = ParseNumber(address_text, 16);
  if (!address || name.empty() || type.size() != 1) {
    throw Error(fmt::format("line {} is not ADDRESS TYPE NAME", number),
                "use an uncompressed ELF file, a System.map or a copy of /proc/kallsyms");
  }
  if (name.starts_with(kPaddingPrefix)) return std::nullopt;
  if (kCodeTypes.find(type) == std::string_view::npos && !MarksCodeLimit(name)) return std::nullopt;
  const bool has_module = module.starts_with('[') && module.ends_with(']');
  return SymbolLine{*address, name, type == "T",
                    has_module ? module.substr(1, module.size() - 2) : ""};
}

SymbolList ParseSymbolList(std::string_view text) {
  SymbolList list;
  std::size_t number = 0;
  for (const std::string_view line : SplitLines(text)) {
    const std::optional<SymbolLine> symbol = ParseSymbolLine(line, ++number);
    if (!symbol) continue;
    (symbol->module.empty() ? list.kernel : list.modules[std::string(symbol->module)])
        .push_back({symbol->address, 0, std::string(symbol->name), symbol->global});
  }
  if (list.kernel.empty()) throw Error("it lists no functions");
  if (std::ranges::all_of(list.kernel, [](const CodeSymbol& s) { return s.address == 0; })) {
    throw Error("all its addresses are zero",
                "read /proc/kallsyms as root, with the sysctl kernel.kptr_restrict below 2");
  }
  return list;
}

}  // namespace op
