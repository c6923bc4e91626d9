// SPDX-License-Identifier: GPL-2.0-or-later
#include <algorithm>

#include "libop/base/text.h"
#include "opreport/profile/order.h"
#include "opreport/render/text.h"
#include "opreport/render/xml.h"
#include "opreport/tool.h"

namespace op::report {
namespace {

struct Request {
  bool symbols = false;
  bool details = false;
  bool call_graph = false;
  bool xml = false;
  bool reversed = false;
  double threshold = 0;
  std::string output_file;
  std::vector<SortKey> sort;
  Words merge;
  SymbolFilter filter;
  Demangling demangling = Demangling::kNormal;
  TextOptions text;
};

std::vector<Option> OptionsOf(Request& request, SelectOptions& select) {
  const auto set_sort = [&request](std::string_view list) {
    request.sort.clear();
    for (const std::string& key : SplitCommaList(list)) request.sort.push_back(ParseSortKey(key));
  };
  TextOptions& text = request.text;
  return {
      {"symbols", 'l', nullptr, "a row for each symbol", SetFlag(request.symbols)},
      {"details", 'd', nullptr, "a row for each address in each symbol", SetFlag(request.details)},
      {"callgraph", 'c', nullptr, "each symbol's callers and callees", SetFlag(request.call_graph)},
      {"xml", 'X', nullptr, "write XML", SetFlag(request.xml)},
      {"debug-info", 'g', nullptr, "add source files and lines", SetFlag(text.lines)},
      {"show-address", 'w', nullptr, "add each symbol's address", SetFlag(text.addresses)},
      {"accumulated", 'a', nullptr, "add running totals", SetFlag(text.accumulated)},
      {"long-filenames", 'f', nullptr, "show whole paths", SetFlag(text.whole_paths)},
      {"no-header", 'n', nullptr, "print only the rows",
       [&text](std::string_view) { text.headings = false; }},
      {"global-percent", '%', nullptr, "give nested rows their share of all samples",
       SetFlag(text.global_percent)},
      {"sort", 's', "sample,image,app-name,symbol,debug,vma", "the order of symbols", set_sort},
      {"reverse-sort", 'r', nullptr, "reverse the order", SetFlag(request.reversed)},
      ThresholdOption(request.threshold),
      MergeOption(request.merge),
      ExcludeDependentOption(select),
      IncludeSymbolsOption(request.filter),
      ExcludeSymbolsOption(request.filter),
      DemangleOption(request.demangling),
      {"output-file", 'o', "FILE", "write the report there", SetText(request.output_file)},
  };
}

void RefuseContradictions(const Request& request, bool compares, bool excludes_dependent) {
  const TextOptions& text = request.text;
  const auto needs_symbols = [&](bool given, std::string_view what) {
    if (given && !request.symbols) throw Error(fmt::format("{} needs symbols", what), "add -l");
  };
  const auto clash = [](bool both, std::string_view one, std::string_view other) {
    if (both) throw Error(fmt::format("{} cannot go with {}", one, other), "leave one out");
  };
  constexpr std::string_view kComparison = "a differential profile";
  needs_symbols(compares, kComparison);
  needs_symbols(text.addresses, "--show-address");
  needs_symbols(text.lines, "--debug-info");
  needs_symbols(text.accumulated, "--accumulated");
  needs_symbols(!request.filter.include.empty(), "--include-symbols");
  needs_symbols(!request.filter.exclude.empty(), "--exclude-symbols");
  needs_symbols(!request.xml && std::ranges::count(request.sort, SortKey::kAddress) != 0,
                "--sort=vma");
  clash(request.call_graph && request.details, "--callgraph", "--details");
  clash(compares && request.call_graph, kComparison, "--callgraph");
  clash(compares && request.details, kComparison, "--details");
  clash(compares && request.xml, kComparison, "--xml");
  clash(request.xml && text.accumulated, "--xml", "--accumulated");
  clash(request.xml && text.global_percent, "--xml", "--global-percent");
  clash(text.global_percent && request.symbols && !request.details && !request.call_graph,
        "--global-percent", "a plain list of symbols, which has no nested rows");
  clash(excludes_dependent && ParseMerge(request.merge).library &&
            std::ranges::count(request.merge, "all") == 0,
        "--merge=lib", "--exclude-dependent");
}

XmlOptions XmlOptionsOf(const Request& request, Tool& tool) {
  XmlOptions options{"opreport " + tool.Arguments(), {}, request.text.lines, request.details};
  const auto add_list = [&](std::string_view name, const Words& list) {
    if (!list.empty()) options.request.push_back({name, Join(list, ",")});
  };
  const auto add_flag = [&](std::string_view name, bool set) {
    if (set) options.request.push_back({name, "true"});
  };
  add_list("session", tool.operands());
  add_flag("debuginfo", request.text.lines);
  add_flag("details", request.details);
  add_list("imagepath", tool.select_options().image_paths);
  add_list("merge", request.merge);
  add_flag("excludedependent", tool.select_options().exclude_dependent);
  add_list("excludesymbols", request.filter.exclude);
  add_list("includesymbols", request.filter.include);
  return options;
}

// The first stages of a report, for one specification.
struct Input {
  Input(const ProfileSpec& spec, const Request& request, Tool& tool)
      : selection(tool.Select(spec)),
        columns(selection, ParseMerge(request.merge)),
        symbolizer(selection.locator(),
                   {request.demangling, request.text.lines, request.xml && request.details},
                   tool.feedback()) {
    if (!request.xml) columns.SingleAxis();  // refuses before the slow work, if it must
  }

  Selection selection;
  Columns columns;
  Symbolizer symbolizer;
};

RowOrder OrderOf(const Request& request) {
  // XML nests the rows, so those of one application and image must be neighbours.
  const std::vector<SortKey> nested = {SortKey::kApplication, SortKey::kImage};
  return {request.xml ? nested : request.sort, request.reversed, request.text.whole_paths};
}

SymbolProfile SymbolsOf(Input& input, const Request& request, Tool& tool) {
  return BuildSymbolProfile(input.columns, {request.filter, request.details}, input.symbolizer,
                            tool.feedback());
}

template <typename Profile, typename RenderText>
void WriteRows(Profile profile, RenderText render_text, Input& input, const Request& request,
               Tool& tool) {
  OrderOf(request).Sort(profile.rows);
  tool.Write(request.output_file, [&](Output& out) {
    if (request.xml) {
      RenderXml(profile, input.columns, XmlOptionsOf(request, tool), input.symbolizer, out);
    } else {
      render_text(profile, input.columns, request.text, out);
    }
  });
}

void WriteDifference(Input& old_input, Request& request, Tool& tool) {
  Input new_input(tool.specs().back(), request, tool);
  RequireComparable(old_input.columns, new_input.columns);
  request.text.applications |= new_input.columns.has_several_applications();
  const SymbolProfile old_profile = SymbolsOf(old_input, request, tool);
  Difference difference =
      Compare(old_profile, SymbolsOf(new_input, request, tool), request.threshold);
  OrderOf(request).Sort(difference.rows);
  tool.Write(request.output_file, [&](Output& out) {
    RenderDifference(difference, old_input.columns, request.text, out);
  });
}

void Report(Tool& tool) {
  Request request;
  if (!tool.Parse(OptionsOf(request, tool.select_options()))) return;
  request.symbols |= request.details || request.call_graph;
  request.text.addresses |= request.details;
  tool.select_options().with_arcs = request.call_graph;
  const bool compares = tool.specs().size() == 2;
  RefuseContradictions(request, compares, tool.select_options().exclude_dependent);
  if (request.xml && !request.sort.empty()) {
    tool.feedback().notify("warning: --sort has no effect on --xml");
  }

  Input input(tool.specs().front(), request, tool);
  request.text.applications = input.columns.has_several_applications();
  if (compares) {
    WriteDifference(input, request, tool);
  } else if (request.call_graph) {
    WriteRows(BuildCallGraph(input.columns, request.filter, request.threshold, input.symbolizer,
                             tool.feedback()),
              RenderCallGraph, input, request, tool);
  } else if (request.symbols || request.xml) {
    SymbolProfile profile = SymbolsOf(input, request, tool);
    ApplyThreshold(profile, request.threshold, input.columns);
    WriteRows(std::move(profile), RenderSymbols, input, request, tool);
  } else {
    const Summary summary = Summarize(input.columns, request.threshold, request.reversed);
    tool.Write(request.output_file,
               [&](Output& out) { RenderSummary(summary, input.columns, request.text, out); });
  }
}

}  // namespace
}  // namespace op::report

int main(int argc, char** argv) {
  return op::report::Tool::Run("opreport", argc, argv, op::report::Report);
}
