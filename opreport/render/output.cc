// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/output.h"

#include <array>
#include <charconv>
#include <cmath>
#include <iterator>

#include <fmt/format.h>

#include "libop/base/files.h"
#include "libop/base/paths.h"
#include "libop/base/text.h"
#include "libop/base/utf8.h"
#include "opreport/profile/columns.h"

namespace op::report {

void Output::WriteFormatted(fmt::string_view format, fmt::format_args arguments) {
  fmt::memory_buffer text;
  fmt::vformat_to(std::back_inserter(text), format, arguments);
  Write({text.data(), text.size()});
}

void Output::Flush() {
  if (fd_ < 0) return;
  WriteAll(fd_, pending_, name_);
  pending_.clear();
}

std::string FormatPercent(double percent, bool with_sign) {
  if (percent == 0) return "      0";
  // Every row has some of these, and fmt would take most of a long report's time.
  constexpr std::size_t kWidth = 7;
  std::array<char, 400> digits;
  const auto [end, error] =
      std::fabs(percent) > 0.001
          ? std::to_chars(digits.begin(), digits.end(), percent, std::chars_format::fixed, 4)
          : std::to_chars(digits.begin(), digits.end(), percent, std::chars_format::scientific, 1);
  std::string text(digits.begin(), end);
  if (with_sign && percent > 0) text.insert(0, "+");
  if (text.starts_with("100.")) text.pop_back();
  if (text.size() < kWidth) text.insert(0, kWidth - text.size(), ' ');
  return text;
}

std::string FormatShare(std::uint64_t count, std::uint64_t total) {
  return FormatPercent(Share(count, total) * 100);
}

std::string PrintableKeepingTabs(std::string_view line) {
  Words pieces;
  for (const std::string_view piece : Split(line, '\t')) pieces.push_back(PrintableUtf8(piece));
  return Join(pieces, "\t");
}

std::string FormatFileName(std::string_view path, bool whole) {
  return Printable(whole ? path : BaseName(path));
}

}  // namespace op::report
