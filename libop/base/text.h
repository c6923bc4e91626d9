// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/bytes.h"

namespace op {

// The views that these functions return point into `text`.
std::string_view Trim(std::string_view text);
// The functions that split throw Error beyond this many pieces, which could fill the memory.
inline constexpr std::size_t kMaxFields = 1 << 23;

// Every field, empty ones too.
std::vector<std::string_view> Split(std::string_view text, char separator);
// The trimmed, non-empty items of a comma list.
std::vector<std::string> SplitList(std::string_view text);
// Takes the first run of characters between white space off the text. Empty if there is none.
std::string_view TakeWord(std::string_view& text);
// All such runs.
std::vector<std::string_view> SplitWords(std::string_view text);
// The lines of a file that a person may have edited, without a byte-order mark or line ends.
std::vector<std::string_view> SplitLines(std::string_view text);
std::string Join(const std::vector<std::string>& items, std::string_view separator);

bool EqualsIgnoringCase(std::string_view a, std::string_view b);
std::string ToHex(Bytes bytes);
// Replaces control characters by "\xNN", so that foreign text cannot drive a terminal.
std::string Printable(std::string_view text);

// All of `text` as a number, or nothing. Base 16 allows "0x"; base 0 means C notation.
template <typename T = std::uint64_t>
std::optional<T> ParseNumber(std::string_view text, int base = 10) {
  const bool prefixed = text.starts_with("0x") || text.starts_with("0X");
  if (base == 0) base = prefixed ? 16 : text.starts_with('0') ? 8 : 10;
  if (base == 16 && prefixed) text.remove_prefix(2);
  T value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace op
