// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libop/elf/elf_file.h"

namespace op {

// The code symbols of a System.map, of /proc/kallsyms or of the output of nm.
struct SymbolList {
  std::vector<CodeSymbol> kernel;
  std::map<std::string, std::vector<CodeSymbol>, std::less<>> modules;
};

// Throws Error with a reason that reads well after the file's name.
SymbolList ParseSymbolList(std::string_view text);

struct SymbolLine {
  std::uint64_t address = 0;
  std::string_view name;
  bool global = false;
  std::string_view module;  // empty for the kernel
};

// Nothing for a line that names no code. Throws as above.
std::optional<SymbolLine> ParseSymbolLine(std::string_view line, std::size_t number);

}  // namespace op
