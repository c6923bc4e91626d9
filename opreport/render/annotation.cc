// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/annotation.h"

#include <algorithm>

#include "libop/base/text.h"
#include "opreport/render/heading.h"
#include "opreport/render/output.h"

namespace op::report {

Annotation::Annotation(Counts totals) : totals_(std::move(totals)) {
  constexpr std::size_t kColumnWidth = 16;
  blank_margin_ = std::string(kColumnWidth * totals_.size() - 1, ' ') + ':';
}

std::string Annotation::Figures(const Counts& counts) const {
  std::string text;
  for (std::size_t column = 0; column < counts.size(); ++column) {
    text += fmt::format("{:6} {}", counts[column], FormatShare(counts[column], totals_[column]));
  }
  return text;
}

std::string Annotation::Margin(const Counts& counts) const {
  if (std::ranges::max(counts) == 0) return blank_margin_;
  return Figures(counts) + std::string(2 * counts.size() - 1, ' ') + ':';
}

std::string Annotation::SymbolComment(const SymbolRow& row) const {
  return fmt::format(" /* {} total: {} */", row.function.name, Figures(row.counts));
}

std::string FormatListingNote(const ListingNote& note, const Columns& columns) {
  Words lines = {"Command line: " + Printable(note.command_line), "",
                 "Interpretation of command line:"};
  if (note.is_assembly) {
    lines.emplace_back("Output annotated assembly listing with samples");
  } else {
    lines.emplace_back("Output annotated source file with samples");
    lines.push_back(note.threshold == 0
                        ? "Output all files"
                        : fmt::format("Output files where samples count reach {:g}% of the samples",
                                      note.threshold));
  }
  if (!note.objdump_arguments.empty()) {
    lines.push_back(fmt::format("Passing the following additional arguments to objdump ; \"{} \"",
                                Printable(Join(note.objdump_arguments, " "))));
  }
  lines.emplace_back();
  for (std::string& line : HeadingLines(columns)) lines.push_back(std::move(line));
  return fmt::format("/* \n * {}\n */\n", Join(lines, "\n * "));
}

}  // namespace op::report
