// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/symbols/symbol_table.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "libop/base/text.h"

namespace op::report {
namespace {

auto Rank(const ListedSymbol& listed) {
  return std::tuple(listed.local, listed.symbol.name.starts_with('_'), listed.weak);
}

std::optional<Symbol> ParsePerfMapLine(std::string_view line) {
  const std::optional<std::uint64_t> address = ParseNumber(TakeWord(line), 16);
  const std::optional<std::uint64_t> size = ParseNumber(TakeWord(line), 16);
  if (!address || !size || Trim(line).empty() || *address + *size <= *address) return std::nullopt;
  return Symbol{*address, *size, Trim(line)};
}

// Lays `symbol` over the others, which keep what it does not cover.
void Overlay(const Symbol& symbol, std::map<std::uint64_t, Symbol>& symbols) {
  const auto cut_at = [&](std::uint64_t address) {
    const auto after = symbols.lower_bound(address);
    if (after == symbols.begin()) return;
    Symbol& before = std::prev(after)->second;
    if (before.end() <= address) return;
    symbols.emplace(address, Symbol{address, before.end() - address, before.name});
    before.size = address - before.address;
  };
  cut_at(symbol.address);
  cut_at(symbol.end());
  symbols.erase(symbols.lower_bound(symbol.address), symbols.lower_bound(symbol.end()));
  symbols.emplace(symbol.address, symbol);
}

}  // namespace

SymbolTable::SymbolTable(std::vector<ListedSymbol> listed, Extent extent) {
  std::erase_if(listed, [&](const ListedSymbol& one) {
    return one.symbol.address >= one.section_end ||
           (extent == Extent::kOwnSize && one.symbol.size == 0);
  });
  std::ranges::stable_sort(listed, {}, [](const ListedSymbol& one) { return one.symbol.address; });
  for (auto first = listed.begin(); first != listed.end();) {
    const std::uint64_t address = first->symbol.address;
    const ListedSymbol* best = &*first;
    std::uint64_t own_size = 0;
    for (; first != listed.end() && first->symbol.address == address; ++first) {
      if (Rank(*first) < Rank(*best)) best = &*first;
      own_size = std::max(own_size, first->symbol.size);
    }
    std::uint64_t size = best->section_end - address;
    if (first != listed.end()) size = std::min(size, first->symbol.address - address);
    if (extent != Extent::kToNext && own_size != 0) size = std::min(size, own_size);
    symbols_.push_back({address, size, best->symbol.name});
  }
}

const Symbol* SymbolTable::Find(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  if (after == symbols_.begin()) return nullptr;
  const Symbol& before = *std::prev(after);
  return address < before.end() ? &before : nullptr;
}

SymbolTable ParsePerfMap(std::string_view text) {
  // The compiler may have been writing the last line when the file was copied.
  text = text.substr(0, text.rfind('\n') + 1);
  std::map<std::uint64_t, Symbol> symbols;
  for (const std::string_view line : SplitLines(text)) {
    if (const std::optional<Symbol> symbol = ParsePerfMapLine(line)) Overlay(*symbol, symbols);
  }
  std::vector<ListedSymbol> listed;
  listed.reserve(symbols.size());
  for (const auto& [address, symbol] : symbols) listed.push_back({symbol, symbol.end()});
  return {std::move(listed), SymbolTable::Extent::kOwnSize};
}

}  // namespace op::report
