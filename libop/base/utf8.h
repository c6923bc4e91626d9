// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace op {

// Any bytes as UTF-8 that a terminal, XML and JSON all take for text: each byte of a control
// character, or of something that is no character, becomes "\xNN".
std::string PrintableUtf8(std::string_view bytes);

// Of valid UTF-8.
std::size_t CountCharacters(std::string_view text);

}  // namespace op
