// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/source_listing.h"

#include "libop/base/text.h"

namespace op::report {
namespace {

// Several symbols start on one line where a template or a macro made them.
std::string SymbolsComment(const SourceFile& file, unsigned line, const Annotation& annotation) {
  auto [entry, end] = file.symbols.equal_range(line);
  if (entry == end) return "";
  if (std::next(entry) == end) return annotation.SymbolComment(*entry->second);
  std::string text = " /* ";
  Counts sum;
  for (; entry != end; ++entry) {
    const SymbolRow& row = *entry->second;
    text += fmt::format("{} {}, ", row.function.name, annotation.Figures(row.counts));
    AddCounts(sum, row.counts);
  }
  return fmt::format("{}total: {} */", text, annotation.Figures(sum));
}

}  // namespace

void RenderSourceTotals(const SourceFile& file, const Annotation& annotation, Output& out) {
  out.Print("/* \n * Total samples for file : \"{}\"\n * \n * {}\n */\n\n", Printable(file.name),
            annotation.Figures(file.counts));
  if (const auto unplaced = file.lines.find(0); unplaced != file.lines.end()) {
    out.Print("<credited to line zero> {}", annotation.Margin(unplaced->second));
  }
  out.Write("\n");
}

void RenderSource(const SourceFile& file, const std::optional<std::string>& text,
                  const Annotation& annotation, Output& out) {
  if (!text) {
    for (const auto& [line, row] : file.symbols) out.Print("{}\n", annotation.SymbolComment(*row));
    return;
  }
  std::vector<std::string_view> lines = Split(*text, '\n');
  if (lines.back().empty()) lines.pop_back();
  const bool is_guests = file.image != nullptr && file.image->locator->is_for_guest();
  unsigned number = 0;
  for (const std::string_view line : lines) {
    const auto counts = file.lines.find(++number);
    out.Print(
        "{}{}{}\n",
        counts != file.lines.end() ? annotation.Margin(counts->second) : annotation.blank_margin(),
        is_guests ? PrintableKeepingTabs(line.substr(0, line.size() - line.ends_with('\r')))
                  : std::string(line),
        SymbolsComment(file, number, annotation));
  }
}

}  // namespace op::report
