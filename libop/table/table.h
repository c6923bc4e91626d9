// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace op {

enum class TableFormat : std::uint8_t { kText, kCsv, kJson };

// The value of --format. Throws Error.
TableFormat ParseTableFormat(std::string_view name);

// One value of a table. A value that is absent is empty in CSV and null in JSON, and never 0.
class Cell {
 public:
  enum class Kind : std::uint8_t { kAbsent, kText, kLiteral };

  // Does not apply here: "-" in text.
  Cell() = default;
  // Applies, but nothing could see it: "not measured" in text.
  static Cell NotMeasured() { return Cell().ShownAs("not measured"); }
  // Any bytes, from anyone.
  static Cell Text(std::string_view bytes);
  template <std::integral T>
  static Cell Number(T value) {
    return {Kind::kLiteral, std::to_string(value)};
  }
  template <std::integral T>
  static Cell Number(const std::optional<T>& value) {
    return value ? Number(*value) : Cell();
  }
  // Absent unless it is finite, so that a ratio needs no check of its divisor.
  static Cell Decimal(double value, int places);
  static Cell Flag(bool value) { return {Kind::kLiteral, value ? "true" : "false"}; }

  // The same value, which the text format shows otherwise: "~1200", "75.0%".
  Cell ShownAs(std::string_view text) const;

  Kind kind() const { return kind_; }
  const std::string& value() const { return value_; }
  const std::string& shown() const { return shown_ ? *shown_ : value_; }

 private:
  Cell(Kind kind, std::string value) : kind_(kind), value_(std::move(value)) {}

  Kind kind_ = Kind::kAbsent;
  std::string value_ = "-";
  std::optional<std::string> shown_;
};

using TableRow = std::vector<Cell>;

// Lays out rows, once or again for each interval.
//   text: a heading and aligned columns, each time. Columns never get narrower.
//   CSV:  RFC 4180 with LF line ends, and the heading the first time only.
//   JSON: each time a line with {"version":1,"report":NAME,"rows":[{COLUMN:VALUE,...},...]}.
class TableWriter {
 public:
  TableWriter(TableFormat format, std::string report, const std::vector<std::string>& columns);

  // Each row has a cell for each column.
  std::string Format(const std::vector<TableRow>& rows);

 private:
  std::string FormatText(const std::vector<TableRow>& rows);
  std::string FormatCsv(const std::vector<TableRow>& rows);
  std::string FormatJson(const std::vector<TableRow>& rows) const;

  TableFormat format_;
  std::string report_;
  TableRow heading_;
  std::vector<std::size_t> widths_;
  bool has_written_heading_ = false;
};

}  // namespace op
