// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "libop/base/text.h"
#include "libop/base/utf8.h"
#include "opreport/render/heading.h"

namespace op::report {
namespace {

void WriteHeading(const Columns& columns, const TextOptions& options, Output& out) {
  if (!options.headings) return;
  for (const std::string& line : HeadingLines(columns)) out.Print("{}\n", line);
}

// The three lines above the summary, and above each application's parts.
Words SummaryTitles(const Columns& columns) {
  constexpr std::size_t kWidth = 17;
  const Columns::Axis axis = columns.SingleAxis();
  Words lines(3);
  for (const Column& column : columns.all()) {
    std::string title = Printable(TitleOf(column, axis));
    if (title.size() > kWidth) title = title.substr(0, kWidth - 3) + "...";
    lines[0] += fmt::format("{:>{}}|", title, kWidth);
    lines[1] += "  samples|      %|";
    lines[2] += std::string(kWidth + 1, '-');
  }
  return lines;
}

// The fields of one line. One that overflows its width pushes the rest to the right.
class Line {
 public:
  // `text` is its room, which is kept from one line to the next.
  Line(std::string_view indent, std::string& text) : text_(text) { text_ = indent; }

  void Add(std::string_view field, std::size_t width = 0) {
    text_.append(padding_, ' ');
    text_ += field;
    padding_ = field.size() < width ? width - field.size() : 1;
  }
  void End(Output& out) {
    text_ += '\n';
    out.Write(text_);
  }

 private:
  std::string& text_;
  std::size_t padding_ = 0;
};

// The layout that all the tables of symbols share.
class SymbolLayout {
 public:
  // What some rows are shares of, and their running sums.
  struct Group {
    explicit Group(const Counts& whole) : totals(whole), sums(whole.size()) {}
    const Counts& totals;
    Counts sums;
  };

  template <typename Row>
  SymbolLayout(const std::vector<Row>& rows, const TextOptions& options, Output& out)
      : options_(options),
        out_(out),
        address_width_(AddressWidth(rows)),
        images_(std::ranges::any_of(rows, [](const Row& row) {
          return row.function.image->name != row.function.application->name;
        })) {}

  void WriteTitles(const Columns& columns, bool with_changes = false) {
    WriteHeading(columns, options_, out_);
    if (!options_.headings) return;
    Line line("", line_);
    if (options_.addresses) line.Add("vma", kAddress);
    for (std::size_t column = 0; column < columns.size(); ++column) {
      AddCountFields(line, "samples", "cum. samples", "%", "cum. %");
      if (with_changes) line.Add("diff %", kChange);
    }
    if (options_.lines) line.Add("linenr info", kSourceLine);
    if (options_.domains) line.Add("domain", kDomain);
    AddNames(line, "image name", "app name", "symbol name");
  }

  void WriteFunction(std::string_view indent, const Function& function, const Counts& counts,
                     Group& group, std::string_view suffix = "") {
    Line line = Start(indent, function.address);
    for (std::size_t column = 0; column < counts.size(); ++column) {
      AddCounts(line, counts[column], group, column);
    }
    Finish(line, function, suffix);
  }

  void WriteAddress(const Hit& hit, const Counts& counts, Group& group) {
    Line line = Start("  ", hit.address);
    for (std::size_t column = 0; column < counts.size(); ++column) {
      AddCounts(line, counts[column], group, column);
    }
    AddSourceLine(line, hit.line);
    line.End(out_);
  }

  void WriteChange(const Difference::Row& row, Group& group) {
    using Presence = Difference::Row::Presence;
    Line line = Start("", row.function.address);
    for (std::size_t column = 0; column < row.counts.size(); ++column) {
      if (row.presence == Presence::kOnlyOld) {
        AddCountFields(line, std::to_string(row.counts[column]), "---", "---", "---");
        line.Add("---", kChange);
        continue;
      }
      AddCounts(line, row.counts[column], group, column);
      const bool is_new = row.presence == Presence::kOnlyNew || std::isinf(row.changes[column]);
      line.Add(is_new ? "+++" : FormatPercent(row.changes[column], true), kChange);
    }
    Finish(line, row.function, "");
  }

 private:
  static constexpr std::size_t kAddress = 9, kCount = 9, kSum = 14, kShare = 9, kSumShare = 11,
                               kChange = 10, kSourceLine = 28, kFileName = 25, kDomain = 16;

  Line Start(std::string_view indent, std::uint64_t address) {
    Line line(indent, line_);
    if (!options_.addresses) return line;
    std::array<char, 16> digits;
    for (std::size_t place = 0; place < digits.size(); ++place)
      digits[15 - place] = "0123456789abcdef"[address >> 4 * place & 15];
    // A key outside any symbol can be wider than the rest.
    const int width = std::max(address_width_, (67 - std::countl_zero(address)) / 4);
    line.Add({digits.end() - width, digits.end()}, kAddress);
    return line;
  }

  void AddCountFields(Line& line, std::string_view count, std::string_view sum,
                      std::string_view share, std::string_view sum_share) const {
    line.Add(count, kCount);
    if (options_.accumulated) line.Add(sum, kSum);
    line.Add(share, kShare);
    if (options_.accumulated) line.Add(sum_share, kSumShare);
  }

  void AddCounts(Line& line, std::uint64_t count, Group& group, std::size_t column) const {
    const std::uint64_t sum = group.sums[column] += count;
    const std::uint64_t total = group.totals[column];
    AddCountFields(line, std::to_string(count), options_.accumulated ? std::to_string(sum) : "",
                   FormatShare(count, total), options_.accumulated ? FormatShare(sum, total) : "");
  }

  void AddSourceLine(Line& line, const SourceLine& source) {
    if (!options_.lines) return;
    if (source.file == nullptr) return line.Add("(no location information)", kSourceLine);
    if (source.file != last_source_.file || source.number != last_source_.number) {
      last_source_ = source;
      last_place_ = Shown(*source.file) + ':' + std::to_string(source.number);
    }
    line.Add(last_place_, kSourceLine);
  }

  void AddNames(Line& line, std::string_view image, std::string_view application,
                std::string_view symbol) {
    if (images_) line.Add(image, kFileName);
    if (options_.applications) line.Add(application, kFileName);
    line.Add(symbol);
    line.End(out_);
  }

  void Finish(Line& line, const Function& function, std::string_view suffix) {
    AddSourceLine(line, function.line);
    if (options_.domains) line.Add(PrintableUtf8(function.image->domain.name), kDomain);
    AddNames(line, Shown(function.image->image_label()),
             Shown(function.application->application_label()), function.name + std::string(suffix));
  }

  std::string Shown(std::string_view path) const {
    return FormatFileName(path, options_.whole_paths);
  }

  const TextOptions& options_;
  Output& out_;
  int address_width_;
  bool images_;
  std::string line_;
  SourceLine last_source_;
  std::string last_place_;
};

}  // namespace

void RenderSummary(const Summary& summary, const Columns& columns, const TextOptions& options,
                   Output& out) {
  const Words titles = options.headings ? SummaryTitles(columns) : Words();
  const auto write_titles = [&](std::string_view indent) {
    for (const std::string& line : titles) out.Print("{}{}\n", indent, line);
  };
  const auto write_row = [&](const Image& image, const Counts& counts, const Counts& totals) {
    for (std::size_t column = 0; column < counts.size(); ++column) {
      out.Print("{:9} {} ", counts[column], FormatShare(counts[column], totals[column]));
    }
    if (options.domains) out.Print("{}: ", PrintableUtf8(image.domain.name));
    out.Print("{}\n", FormatFileName(image.name, options.whole_paths));
  };

  WriteHeading(columns, options, out);
  write_titles("");
  for (const Summary::Application& application : summary.applications) {
    write_row(*application.image, application.counts, summary.totals);
    if (application.parts.size() == 1) continue;
    write_titles("\t");
    for (const Summary::Part& part : application.parts) {
      if (std::ranges::max(part.counts) == 0) continue;
      out.Write("\t");
      write_row(*part.image, part.counts,
                options.global_percent ? summary.totals : application.counts);
    }
  }
}

void RenderSymbols(const SymbolProfile& profile, const Columns& columns, const TextOptions& options,
                   Output& out) {
  SymbolLayout layout(profile.rows, options, out);
  layout.WriteTitles(columns);
  SymbolLayout::Group all(profile.totals);
  for (const SymbolRow& row : profile.rows) {
    layout.WriteFunction("", row.function, row.counts, all);
    SymbolLayout::Group own(options.global_percent ? profile.totals : row.counts);
    row.ForEachAddress(
        [&](const Hit& hit, const Counts& counts) { layout.WriteAddress(hit, counts, own); });
  }
}

void RenderCallGraph(const CallGraph& graph, const Columns& columns, const TextOptions& options,
                     Output& out) {
  const std::string rule = std::string(79, '-') + '\n';
  SymbolLayout layout(graph.rows, options, out);
  const auto write_arcs = [&](const std::vector<CallGraph::Arc>& arcs, const Counts& totals) {
    SymbolLayout::Group group(options.global_percent ? graph.totals : totals);
    for (const CallGraph::Arc& arc : arcs) {
      layout.WriteFunction("  ", *arc.other, arc.counts, group, arc.is_self ? " [self]" : "");
    }
  };
  layout.WriteTitles(columns);
  out.Write(rule);
  SymbolLayout::Group all(graph.totals);
  for (const CallGraph::Row& row : graph.rows) {
    write_arcs(row.callers, row.caller_totals);
    layout.WriteFunction("", row.function, row.counts, all);
    write_arcs(row.callees, row.callee_totals);
    out.Write(rule);
  }
}

void RenderDifference(const Difference& difference, const Columns& columns,
                      const TextOptions& options, Output& out) {
  SymbolLayout layout(difference.rows, options, out);
  layout.WriteTitles(columns, true);
  SymbolLayout::Group all(difference.totals);
  for (const Difference::Row& row : difference.rows) layout.WriteChange(row, all);
}

}  // namespace op::report
