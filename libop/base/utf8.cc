// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/utf8.h"

#include <algorithm>
#include <bit>

#include "libop/base/text.h"

namespace op {
namespace {

bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

// The length of the printable character that starts the text, or 0.
std::size_t CharacterSize(std::string_view text) {
  // Below U+00A0 lie more control characters.
  constexpr char32_t kSmallest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return 0;
  char32_t code = lead & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if (!IsContinuation(next)) return 0;
    code = (code << 6) | static_cast<char32_t>(next & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool allowed = code >= kSmallest[size] && code <= 0x10ffff && !is_surrogate &&
                       code != 0xfffe && code != 0xffff;
  return allowed ? size : 0;
}

}  // namespace

std::string PrintableUtf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t size = CharacterSize(bytes);
    if (size == 0) {
      text += "\\x" + ToHex(AsBytes(bytes.substr(0, 1)));
    } else {
      text += bytes.substr(0, size);
    }
    bytes.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return text;
}

std::size_t CountCharacters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, IsContinuation));
}

}  // namespace op
