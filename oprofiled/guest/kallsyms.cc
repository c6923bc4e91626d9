// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/kallsyms.h"

#include <algorithm>
#include <array>
#include <optional>

#include "libop/base/bytes.h"
#include "libop/elf/kernel_image.h"

// The table is several arrays, each aligned to 8 bytes:
//   up to Linux 6.3:  offsets, base, count, names, markers, [order], tokens, token index
//   from Linux 6.4:   count, names, markers, tokens, token index, offsets, base, order
// A name is a length and that many token numbers; its first letter is the symbol's type. A marker
// says where every 256th name starts. A character that occurs in any name is its own token.

namespace op {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kDigitTokens = "0\0001\0002\0003\0004\0005\0006\0007\0008\0009\0"sv;
constexpr std::size_t kTokenCount = 256;
constexpr std::size_t kNamesPerMarker = 256;
constexpr std::size_t kMaxTokenBytes = 1 << 16;  // their index has 16 bits
constexpr std::size_t kMaxNameBytes = 64 << 20;
constexpr std::size_t kSearchStep = 256 << 10;
// Of each search. A real kernel has one or two false leads.
constexpr int kMaxLeads = 32;

std::size_t Align(std::size_t position) { return (position + 7) / 8 * 8; }

struct Tokens {
  std::size_t start = 0;
  std::size_t end = 0;  // of their index
  std::array<std::string, kTokenCount> texts;
};

struct Names {
  std::size_t count_position = 0;
  std::vector<std::string_view> packed;
};

// `digits` is where token '0' would be.
std::optional<Tokens> TokensAround(std::string_view memory, std::size_t digits) {
  const std::string_view ahead = memory.substr(0, digits + kMaxTokenBytes);
  std::size_t end = digits;
  for (std::size_t token = '0'; token < kTokenCount; ++token) {
    end = ahead.find('\0', end);
    if (end++ == std::string_view::npos) return std::nullopt;
  }
  using Index = std::array<std::uint16_t, kTokenCount>;
  Tokens tokens{.end = Align(end) + sizeof(Index)};
  if (tokens.end > memory.size()) return std::nullopt;
  const auto index = Load<Index>(AsBytes(memory), Align(end));
  if (index['0'] > digits) return std::nullopt;
  std::size_t position = tokens.start = digits - index['0'];
  for (std::size_t token = 0; token < kTokenCount; ++token) {
    if (position != tokens.start + index[token] || position >= end) return std::nullopt;
    tokens.texts[token] = memory.substr(position, memory.find('\0', position) - position);
    position += tokens.texts[token].size() + 1;
  }
  return tokens;
}

// Empty unless the markers after them agree.
std::vector<std::string_view> SplitNames(std::string_view memory, std::size_t start,
                                         std::size_t count) {
  std::vector<std::string_view> names;
  std::vector<std::uint32_t> markers;
  names.reserve(count);
  std::size_t position = start;
  while (names.size() < count) {
    if (position + 2 > memory.size()) return {};
    if (names.size() % kNamesPerMarker == 0) {
      markers.push_back(static_cast<std::uint32_t>(position - start));
    }
    std::size_t length = static_cast<unsigned char>(memory[position++]);
    if (length >= 0x80) length += (static_cast<unsigned char>(memory[position++]) - 1u) * 0x80;
    if (length == 0 || length > kMaxSymbolName) return {};
    names.push_back(memory.substr(position, length));
    position += length;
  }
  const std::string_view rest = memory.substr(std::min(Align(position), memory.size()));
  if (!rest.starts_with(AsText(std::as_bytes(std::span(markers))))) names.clear();
  return names;
}

// `memory` ends at the tokens.
std::optional<Names> NamesBefore(std::string_view memory) {
  int leads = 0;
  for (std::size_t position = memory.size() / 8 * 8; position >= 8 && leads < kMaxLeads;) {
    position -= 8;
    const auto count = Load<std::uint64_t>(AsBytes(memory), position);
    if (count <= kNamesPerMarker || count > kMaxKernelSymbols) continue;
    ++leads;
    Names names{position, SplitNames(memory, position + 8, count)};
    if (!names.packed.empty()) return names;
  }
  return std::nullopt;
}

std::vector<KernelSymbol> Expand(const Names& names, const Tokens& tokens) {
  std::vector<KernelSymbol> symbols;
  symbols.reserve(names.packed.size());
  std::size_t total = 0;
  std::string text;
  for (const std::string_view packed : names.packed) {
    text.clear();
    for (const char token : packed) {
      text += tokens.texts[static_cast<unsigned char>(token)];
      if (text.size() > kMaxSymbolName) throw Error("its kallsyms has a name that is too long");
    }
    if ((total += text.size()) > kMaxNameBytes) throw Error("its kallsyms is too large");
    symbols.push_back(text.empty() ? KernelSymbol{} : KernelSymbol{0, text[0], text.substr(1)});
  }
  return symbols;
}

// True if the offsets at `position`, and the base after them, fit a kernel at `start`.
bool AssignAddresses(std::string_view memory, std::size_t position, std::uint64_t start,
                     Kallsyms& table) {
  const std::size_t base_position = position + Align(4 * table.symbols.size());
  if (base_position + 8 > memory.size()) return false;
  const auto base = Load<std::uint64_t>(AsBytes(memory), base_position);
  const auto offset_of = [&](std::size_t index) {
    return std::int64_t{Load<std::int32_t>(AsBytes(memory), position + 4 * index)};
  };
  // Up to Linux 6.14, per-CPU symbols are absolute, and all others are marked by being negative.
  const bool has_absolutes = offset_of(table.symbols.size() - 1) < 0;
  for (std::size_t index = 0; index < table.symbols.size(); ++index) {
    const std::int64_t offset = offset_of(index);
    const auto bits = static_cast<std::uint64_t>(offset);
    table.symbols[index].address = !has_absolutes ? base + bits
                                   : offset < 0   ? base - 1 - bits
                                                  : bits;
  }
  return std::ranges::is_sorted(table.symbols, {}, &KernelSymbol::address) &&
         table.AddressOf("_stext") - start < kKaslrStep;
}

std::optional<Kallsyms> DecodeAround(const GrowingView& memory, std::size_t digits,
                                     std::uint64_t start) {
  const std::string_view view = memory(digits + 2 * kMaxTokenBytes);
  const std::optional<Tokens> tokens = TokensAround(view, digits);
  if (!tokens) return std::nullopt;
  const std::optional<Names> names = NamesBefore(view.substr(0, tokens->start));
  if (!names) return std::nullopt;

  Kallsyms table{Expand(*names, *tokens), tokens->start};
  const std::size_t size = Align(4 * table.symbols.size()) + 8;
  if ((names->count_position >= size &&
       AssignAddresses(view, names->count_position - size, start, table)) ||
      AssignAddresses(memory(tokens->end + size), tokens->end, start, table)) {
    return table;
  }
  throw Error("its kallsyms has a layout that is not known");
}

}  // namespace

std::uint64_t Kallsyms::AddressOf(std::string_view name) const {
  const auto found = std::ranges::find(symbols, name, &KernelSymbol::name);
  return found != symbols.end() ? found->address : 0;
}

Kallsyms DecodeKallsyms(const GrowingView& memory, std::uint64_t start) {
  std::size_t position = 0;
  for (int leads = 0; leads < kMaxLeads;) {
    const std::string_view view = memory(position + kSearchStep);
    const std::size_t digits = view.find(kDigitTokens, position);
    if (digits == std::string_view::npos) {
      if (view.size() < position + kSearchStep) break;
      position = view.size() - kDigitTokens.size();
      continue;
    }
    if (std::optional<Kallsyms> table = DecodeAround(memory, digits, start)) {
      return std::move(*table);
    }
    position = digits + 1;
    ++leads;
  }
  throw Error("its kernel has no kallsyms, so it is not Linux or was built without them");
}

}  // namespace op
