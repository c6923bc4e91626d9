// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/request.h"

#include <algorithm>

#include "libop/base/text.h"
#include "libop/session/settings.h"

namespace op::report {
namespace {

constexpr std::string_view kComparison = "a differential profile";

void Clash(bool both, std::string_view one, std::string_view other) {
  if (both) throw Error(fmt::format("{} cannot go with {}", one, other), "leave one out");
}

void SetFormat(Request& request, std::string_view name) {
  // In the order of ExportFormat.
  const Words exports = {"", "folded", "pprof", "html"};
  const auto found = std::find(exports.begin() + 1, exports.end(), name);
  request.export_format =
      static_cast<ExportFormat>(found != exports.end() ? found - exports.begin() : 0);
  try {
    request.format = found != exports.end() ? TableFormat::kText : ParseTableFormat(name);
  } catch (const Error& error) {
    throw Error(error.what(), "use text, csv, json, folded, pprof or html");
  }
}

void SetDifference(Request& request, std::string_view kind) {
  if (kind != "relative" && kind != "absolute") {
    throw Error(fmt::format("unknown kind of difference \"{}\"", kind), "use relative or absolute");
  }
  request.compares_counts = kind == "absolute";
}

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
      {"by-domain", '\0', nullptr, "a row for each domain, with its samples by layer",
       SetFlag(request.by_domain)},
      {"interval", '\0', "DURATION", "split --by-domain over time: 10s, 5m, 1h",
       [&request](std::string_view value) {
         request.interval = ParseDuration("--interval", value);
       }},
      {"by-process", '\0', nullptr, "a row for each process of each domain",
       SetFlag(request.by_process)},
      {"sample-stats", '\0', nullptr, "how many samples were received, stored, filtered and lost",
       SetFlag(request.sample_stats)},
      {"format", '\0', "text|csv|json|folded|pprof|html",
       "a table for people or programs, whole stacks, or a page",
       [&request](std::string_view name) { SetFormat(request, name); }},
      {"watch", '\0', "DURATION", "show what is new, again and again (2s)",
       [&request](std::string_view value) {
         request.watch = ParseDuration("--watch", value.empty() ? "2s" : value);
       },
       true},
      {"diff", '\0', "relative|absolute", "whether { OLD } { NEW } compares shares or counts",
       [&request](std::string_view kind) { SetDifference(request, kind); }},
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
      SplitStrippedOption(request.splits_stripped),
      {"output-file", 'o', "FILE", "write the report there", SetText(request.output_file)},
  };
}

void RefuseContradictions(const Request& request, bool compares, bool excludes_dependent) {
  const TextOptions& text = request.text;
  const auto needs_symbols = [&](bool given, std::string_view what) {
    if (given && !request.symbols) throw Error(fmt::format("{} needs symbols", what), "add -l");
  };
  needs_symbols(compares && !request.by_domain, kComparison);
  needs_symbols(text.addresses, "--show-address");
  needs_symbols(text.lines, "--debug-info");
  needs_symbols(text.accumulated, "--accumulated");
  needs_symbols(!request.filter.include.empty(), "--include-symbols");
  needs_symbols(!request.filter.exclude.empty(), "--exclude-symbols");
  needs_symbols(!request.xml && std::ranges::count(request.sort, SortKey::kAddress) != 0,
                "--sort=vma");
  Clash(request.call_graph && request.details, "--callgraph", "--details");
  Clash(compares && request.call_graph, kComparison, "--callgraph");
  Clash(compares && request.details, kComparison, "--details");
  Clash(compares && request.xml, kComparison, "--xml");
  Clash(request.xml && text.accumulated, "--xml", "--accumulated");
  Clash(request.xml && text.global_percent, "--xml", "--global-percent");
  Clash(text.global_percent && request.symbols && !request.details && !request.call_graph,
        "--global-percent", "a plain list of symbols, which has no nested rows");
  Clash(excludes_dependent && ParseMerge(request.merge).library &&
            std::ranges::count(request.merge, "all") == 0,
        "--merge=lib", "--exclude-dependent");
}

void CheckOverview(const Request& request, Tool& tool) {
  const std::string_view name = request.by_domain    ? "--by-domain"
                                : request.by_process ? "--by-process"
                                                     : "--sample-stats";
  const bool compares = tool.specs().size() == 2;
  Clash(request.by_domain && request.by_process, name, "--by-process");
  Clash(request.sample_stats && (request.by_domain || request.by_process), name, "--sample-stats");
  Clash(request.symbols, name, "symbols");
  Clash(request.xml, name, "--xml");
  Clash(!request.sort.empty() || request.reversed, name, "another order");
  Clash(!request.merge.empty(), name, "--merge");
  Clash(request.threshold != 0 && !request.by_process, name, "--threshold");
  Clash(compares && !request.by_domain, name, kComparison);
  Clash(compares && request.interval != 0, "--interval", kComparison);
  // Their side files know nothing of images, threads and CPUs.
  const ProfileSpec& spec = tool.specs().front();
  Clash((!request.by_domain || request.interval != 0) &&
            (spec.narrows() || tool.select_options().exclude_dependent),
        request.by_domain ? "--interval" : name, "a choice of images, threads or CPUs");
  Clash(request.sample_stats &&
            !(spec.events.empty() && spec.counts.empty() && spec.unit_masks.empty()),
        name, "a choice of events");
}

void CheckFormat(const Request& request, bool compares) {
  constexpr std::string_view kFormat = "--format";
  Clash(request.xml, kFormat, "--xml");
  Clash(request.call_graph, kFormat, "--callgraph");
  Clash(request.details, kFormat, "--details");
  Clash(request.text.accumulated, kFormat, "--accumulated");
  Clash(compares && !request.by_domain && !request.compares_counts, kFormat,
        "a differential profile of symbols");
}

void CheckExport(const Request& request, bool compares) {
  constexpr std::string_view kExport = "an export of stacks";
  Clash(compares, kExport, kComparison);
  Clash(request.is_overview() || request.xml || request.details, kExport, "another kind of report");
  Clash(
      request.threshold != 0 || !request.filter.include.empty() || !request.filter.exclude.empty(),
      kExport, "a choice of symbols");
}

void CheckWatch(const Request& request, bool compares) {
  constexpr std::string_view kWatch = "--watch";
  Clash(compares, kWatch, kComparison);
  Clash(request.by_process || request.sample_stats || request.interval != 0 || request.xml ||
            request.export_format != ExportFormat::kNone,
        kWatch, "this kind of report");
  Clash(!request.output_file.empty(), kWatch, "--output-file");
}

}  // namespace

std::optional<Request> ParseRequest(Tool& tool) {
  Request request;
  if (!tool.Parse(OptionsOf(request, tool.select_options()))) return std::nullopt;
  request.symbols |= request.details || request.call_graph;
  request.text.addresses |= request.details;
  const bool compares = tool.specs().size() == 2;
  if (request.compares_counts && !compares)
    throw Error("--diff needs two profiles", "add { OLD } { NEW }");
  request.symbols |= (request.compares_counts && !request.by_domain) ||
                     request.export_format != ExportFormat::kNone;
  request.splits_stripped |= request.filter.NamesARange();
  if (request.export_format != ExportFormat::kNone) CheckExport(request, compares);
  if (request.watch != 0) CheckWatch(request, compares);
  if (request.interval != 0 && !request.by_domain) {
    throw Error("--interval splits the table of domains", "add --by-domain");
  }
  if (request.is_overview()) CheckOverview(request, tool);
  if (request.format != TableFormat::kText) CheckFormat(request, compares);
  RefuseContradictions(request, compares, tool.select_options().exclude_dependent);
  if (request.xml && !request.sort.empty()) {
    tool.feedback().notify("warning: --sort has no effect on --xml");
  }
  return request;
}

}  // namespace op::report
