// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/xml_writer.h"

#include <bit>

namespace op::report {
namespace {

// The length of the UTF-8 character that starts the text, or 0 if XML does not allow it.
std::size_t CharacterSize(std::string_view text) {
  constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return 0;
  char32_t code = lead & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = (code << 6) | static_cast<char32_t>(next & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool allowed = code >= kSmallest[size] && code <= 0x10ffff && !is_surrogate &&
                       code != 0xfffe && code != 0xffff;
  return allowed ? size : 0;
}

}  // namespace

std::string EscapeXml(std::string_view bytes) {
  constexpr std::string_view kMarkup = "&<>\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
  std::string text;
  while (!bytes.empty()) {
    const std::size_t size = CharacterSize(bytes);
    if (const std::size_t markup = kMarkup.find(bytes[0]); markup != std::string_view::npos) {
      text += kEntities[markup];
    } else if (size == 0) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
    } else {
      text += bytes.substr(0, size);
    }
    bytes.remove_prefix(size == 0 ? 1 : size);
  }
  return text;
}

void XmlWriter::Start(std::string_view tag, const Attributes& attributes, std::string_view end) {
  out_.Print("<{} ", tag);
  for (const Attribute& attribute : attributes) {
    out_.Print("{}{}=\"{}\"", attribute.before, attribute.name, EscapeXml(attribute.value));
  }
  out_.Write(end);
}

}  // namespace op::report
