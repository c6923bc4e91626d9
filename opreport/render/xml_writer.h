// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opreport/render/output.h"

namespace op::report {

// Any bytes as an attribute's value. Those that XML cannot hold become "\xNN".
std::string EscapeXml(std::string_view bytes);

// Writes elements with OProfile's spacing, which readers that go line by line rely on.
class XmlWriter {
 public:
  struct Attribute {
    std::string_view name;
    std::string value;
    std::string_view before = " ";
  };
  using Attributes = std::vector<Attribute>;

  explicit XmlWriter(Output& out) : out_(out) {}

  void Open(std::string_view tag) { out_.Print("<{}>\n", tag); }
  void Open(std::string_view tag, const Attributes& attributes) { Start(tag, attributes, ">\n"); }
  void Empty(std::string_view tag, const Attributes& attributes) { Start(tag, attributes, "/>\n"); }
  void Close(std::string_view tag) { out_.Print("</{}>\n", tag); }
  // Text that needs no escaping, or is XML already.
  void Raw(std::string_view text) { out_.Write(text); }

 private:
  void Start(std::string_view tag, const Attributes& attributes, std::string_view end);

  Output& out_;
};

}  // namespace op::report
