// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/text.h"

#include <algorithm>
#include <utility>

namespace op {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n\v\f";

char LowerCase(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::string_view Trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kWhiteSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kWhiteSpace) - first + 1);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (std::size_t end; (end = text.find(separator)) != std::string_view::npos;) {
    if (fields.size() == kMaxFields) {
      throw Error("it has more than the limit of " + std::to_string(kMaxFields) +
                  " lines or fields");
    }
    fields.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  fields.push_back(text);
  return fields;
}

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items;
  for (const std::string_view field : Split(text, ',')) {
    if (const std::string_view item = Trim(field); !item.empty()) items.emplace_back(item);
  }
  return items;
}

std::string_view TakeWord(std::string_view& text) {
  const auto is_space = [](char c) { return c <= ' ' && (c == ' ' || (c >= '\t' && c <= '\r')); };
  const char* const start = std::find_if_not(text.begin(), text.end(), is_space);
  text = {std::find_if(start, text.end(), is_space), text.end()};
  return {start, text.begin()};
}

std::vector<std::string_view> SplitWords(std::string_view text) {
  std::vector<std::string_view> words;
  words.reserve(8);
  for (std::string_view word; !(word = TakeWord(text)).empty();) {
    if (words.size() == kMaxFields) throw Error("one of its lines has too many words");
    words.push_back(word);
  }
  return words;
}

std::vector<std::string_view> SplitLines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string_view> lines = Split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  for (std::string_view& line : lines) {
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

std::string Join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != &items.front()) text += separator;
    text += item;
  }
  return text;
}

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, LowerCase, LowerCase);
}

std::string ToHex(Bytes bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const std::byte byte : bytes) {
    text += kDigits[std::to_integer<std::size_t>(byte) / 16];
    text += kDigits[std::to_integer<std::size_t>(byte) % 16];
  }
  return text;
}

std::string Printable(std::string_view text) {
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; };
  std::string printable;
  for (const char* at = text.begin();; ++at) {
    const char* const start = std::exchange(at, std::find_if(at, text.end(), is_control));
    printable.append(start, at);
    if (at == text.end()) return printable;
    printable += "\\x" + ToHex(AsBytes({at, 1}));
  }
}

}  // namespace op
