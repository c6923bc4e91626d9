// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/table/table.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "libop/base/utf8.h"

namespace op {
namespace {

using Kind = Cell::Kind;

std::string CsvField(const Cell& cell) {
  if (cell.kind() != Kind::kText) return cell.kind() == Kind::kAbsent ? "" : cell.value();
  // A spreadsheet runs what starts like a formula, in quotes or not.
  const bool is_formula = Trim(cell.value()).find_first_of("=+-@") == 0;
  std::string field = is_formula ? "'" : "";
  for (const char c : cell.value()) field.append(c == '"' ? 2 : 1, c);
  return field.find_first_of(",;\"") == std::string::npos ? field : '"' + field + '"';
}

std::string CsvLine(const TableRow& row) {
  std::string line;
  for (const Cell& cell : row) line += CsvField(cell) + (&cell == &row.back() ? '\n' : ',');
  return line;
}

// A cell holds no control character, which leaves two to escape.
std::string JsonValue(const Cell& cell) {
  if (cell.kind() != Kind::kText) return cell.kind() == Kind::kAbsent ? "null" : cell.value();
  std::string text = "\"";
  for (const char c : cell.value()) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

}  // namespace

TableFormat ParseTableFormat(std::string_view name) {
  if (name == "text") return TableFormat::kText;
  if (name == "csv") return TableFormat::kCsv;
  if (name == "json") return TableFormat::kJson;
  throw Error(fmt::format("unknown format \"{}\"", name), "use text, csv or json");
}

Cell Cell::Text(std::string_view bytes) { return {Kind::kText, PrintableUtf8(bytes)}; }

Cell Cell::Decimal(double value, int places) {
  if (!std::isfinite(value)) return {};
  return {Kind::kLiteral, fmt::format("{:.{}f}", value, places)};
}

Cell Cell::ShownAs(std::string_view text) const {
  Cell cell = *this;
  cell.shown_ = PrintableUtf8(text);
  return cell;
}

TableWriter::TableWriter(TableFormat format, std::string report,
                         const std::vector<std::string>& columns)
    : format_(format), report_(std::move(report)) {
  for (const std::string& column : columns) {
    heading_.push_back(Cell::Text(column));
    widths_.push_back(CountCharacters(heading_.back().shown()));
  }
}

std::string TableWriter::Format(const std::vector<TableRow>& rows) {
  for (const TableRow& row : rows) {
    if (row.size() != heading_.size()) throw std::logic_error("a row does not fit its table");
  }
  if (format_ == TableFormat::kText) return FormatText(rows);
  return format_ == TableFormat::kCsv ? FormatCsv(rows) : FormatJson(rows);
}

// Columns with text are aligned to the left, and the others to the right.
std::string TableWriter::FormatText(const std::vector<TableRow>& rows) {
  std::vector<bool> has_text(widths_.size());
  for (const TableRow& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths_[column] = std::max(widths_[column], CountCharacters(row[column].shown()));
      if (row[column].kind() == Kind::kText) has_text[column] = true;
    }
  }
  std::string text;
  const auto add_line = [&](const TableRow& row) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string& shown = row[column].shown();
      const std::string padding(widths_[column] - CountCharacters(shown), ' ');
      line += (has_text[column] ? shown + padding : padding + shown) + "  ";
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  };
  add_line(heading_);
  for (const TableRow& row : rows) add_line(row);
  return text;
}

std::string TableWriter::FormatCsv(const std::vector<TableRow>& rows) {
  std::string text = std::exchange(has_written_heading_, true) ? "" : CsvLine(heading_);
  for (const TableRow& row : rows) text += CsvLine(row);
  return text;
}

std::string TableWriter::FormatJson(const std::vector<TableRow>& rows) const {
  std::string text =
      fmt::format(R"({{"version":1,"report":{},"rows":[)", JsonValue(Cell::Text(report_)));
  for (const TableRow& row : rows) {
    text += &row == &rows.front() ? "{" : ",{";
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (column != 0) text += ',';
      text += JsonValue(heading_[column]) + ':' + JsonValue(row[column]);
    }
    text += '}';
  }
  return text + "]}\n";
}

}  // namespace op
