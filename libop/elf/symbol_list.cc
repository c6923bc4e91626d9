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

SymbolList ParseSymbolList(std::string_view text) {
  SymbolList list;
  std::size_t line_number = 0;
  for (const std::string_view line : SplitLines(text)) {
    ++line_number;
    const std::vector<std::string_view> words = SplitWords(line);
    const bool undefined = words.size() == 2 && words[0].size() == 1;  // nm gives it no address
    if (words.empty() || words[0].starts_with('#') || undefined) continue;
    if (line.find("The real System.map") != std::string_view::npos) {
      throw Error("it is Debian's stub, which holds no symbols",
                  "use a copy of /proc/kallsyms, or the System.map of the -dbg package");
    }
    const std::optional<std::uint64_t> address = ParseNumber(words[0], 16);
    if (!address || words.size() < 3 || words[1].size() != 1) {
      throw Error(fmt::format("line {} is not ADDRESS TYPE NAME", line_number),
                  "use an uncompressed ELF file, a System.map or a copy of /proc/kallsyms");
    }
    const char type = words[1].front();
    const std::string_view name = words[2];
    if (name.starts_with(kPaddingPrefix)) continue;
    if (kCodeTypes.find(type) == std::string_view::npos && !MarksCodeLimit(name)) continue;

    CodeSymbol symbol{.address = *address, .name = std::string(name), .global = type == 'T'};
    if (words.size() > 3 && words[3].starts_with('[') && words[3].ends_with(']')) {
      list.modules[std::string(words[3].substr(1, words[3].size() - 2))].push_back(symbol);
    } else {
      list.kernel.push_back(std::move(symbol));
    }
  }
  if (list.kernel.empty()) throw Error("it lists no functions");
  if (std::ranges::all_of(list.kernel, [](const CodeSymbol& s) { return s.address == 0; })) {
    throw Error("all its addresses are zero",
                "read /proc/kallsyms as root, with the sysctl kernel.kptr_restrict below 2");
  }
  return list;
}

}  // namespace op
