// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/xml_writer.h"

#include "libop/base/utf8.h"

namespace op::report {
std::string EscapeXml(std::string_view bytes) {
  constexpr std::string_view kMarkup = "&<>\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
  std::string text;
  for (const char& c : PrintableUtf8(bytes)) {
    const std::size_t markup = kMarkup.find(c);
    text += markup != std::string_view::npos ? kEntities[markup] : std::string_view(&c, 1);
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
