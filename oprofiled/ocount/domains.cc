// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/ocount/domains.h"

#include <algorithm>

#include <fmt/core.h>

#include "oprofiled/ocount/report.h"

namespace op {
namespace {

constexpr int kSecondsPlaces = 3;
constexpr int kRatioPlaces = 4;

double Seconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

Cell SecondsCell(std::uint64_t nanoseconds) {
  return Cell::Decimal(Seconds(nanoseconds), kSecondsPlaces);
}

Cell WaitingText(const std::optional<Figure>& time) {
  if (!time) return Cell::NotMeasured();
  Cell cell = SecondsCell(time->value);
  if (!time->is_estimate) return cell;
  return cell.ShownAs(fmt::format("~{} +-{:.3f}", cell.value(), Seconds(time->error.value_or(0))));
}

Cell CountText(const std::optional<Figure>& count) {
  if (!count) return Cell::NotMeasured();
  std::string text = (count->is_estimate ? "~" : "") + WithCommas(count->value);
  if (count->error && count->value == 0) {
    text += " +" + WithCommas(*count->error);
  } else if (count->error) {
    const double percent =
        100 * static_cast<double>(*count->error) / static_cast<double>(count->value);
    text += fmt::format(" +-{:.1f}%", std::max(percent, 0.1));
  }
  return Cell::Number(count->value).ShownAs(text);
}

Cell LeastCoverage(const std::vector<std::optional<Figure>>& counts) {
  double least = 1;
  for (const std::optional<Figure>& count : counts) {
    if (count && !count->coverage) return Cell().ShownAs("unknown");
    least = std::min(least, count ? count->coverage.value_or(0) : 0);
  }
  return Cell::Decimal(least, kRatioPlaces).ShownAs(fmt::format("{:.1f}%", 100 * least));
}

}  // namespace

DomainReport::DomainReport(TableFormat format, std::vector<std::string> labels,
                           const std::vector<Event>& events, const EventCatalog& catalog)
    : is_text_(format == TableFormat::kText),
      labels_(std::move(labels)),
      ipc_(FindPair(events, catalog, "instructions", "cycles")),
      l3_(FindPair(events, catalog, "l3-misses", "l3-hits")),
      writer_(format, "domain-counts", Columns()) {}

// By what they count, under any name, and only if both count it in the same modes.
std::optional<DomainReport::Pair> DomainReport::FindPair(const std::vector<Event>& events,
                                                         const EventCatalog& catalog,
                                                         const char* first, const char* second) {
  std::vector<Event> wanted;
  try {
    wanted = catalog.ResolveParsed({{.name = first}, {.name = second}}, {.take_turns = true},
                                   [](const std::string&) {});
  } catch (const Error&) {
    return std::nullopt;  // this CPU lacks them
  }
  for (std::size_t a = 0; a < events.size(); ++a) {
    for (std::size_t b = 0; b < events.size(); ++b) {
      if (events[a].perf == wanted[0].perf && events[b].perf == wanted[1].perf &&
          events[a].kernel == events[b].kernel && events[a].user == events[b].user) {
        return Pair{a, b};
      }
    }
  }
  return std::nullopt;
}

// The first over the second, or the first's share of both.
Cell DomainReport::Ratio(const DomainUsage& domain, const std::optional<Pair>& pair,
                         bool is_share) {
  if (!pair) return {};
  const std::optional<Figure>& first = domain.counts.at(pair->first);
  const std::optional<Figure>& second = domain.counts.at(pair->second);
  if (!first || !second) return Cell::NotMeasured();
  const std::uint64_t divisor = second->value + (is_share ? first->value : 0);
  if (divisor == 0) return {};
  const double ratio = static_cast<double>(first->value) / static_cast<double>(divisor);
  const char* const mark = first->is_estimate || second->is_estimate ? "~" : "";
  return Cell::Decimal(ratio, kRatioPlaces)
      .ShownAs(is_share ? fmt::format("{}{:.1f}%", mark, 100 * ratio)
                        : fmt::format("{}{:.2f}", mark, ratio));
}

std::vector<std::string> DomainReport::Columns() const {
  if (!is_text_) {
    std::vector<std::string> columns = {
        "time",    "seconds",           "domain",        "name", "vcpus",        "running",
        "waiting", "waiting_estimated", "waiting_error", "ipc",  "l3_miss_ratio"};
    for (const std::string& label : labels_) {
      for (const char* const suffix : {"", "_estimated", "_error", "_coverage"}) {
        columns.push_back(label + suffix);
      }
    }
    return columns;
  }
  std::vector<std::string> columns = {"domain", "name", "vcpus", "running", "waiting"};
  columns.insert(columns.end(), labels_.begin(), labels_.end());
  if (ipc_) columns.emplace_back("ipc");
  if (l3_) columns.emplace_back("l3_miss_ratio");
  if (!labels_.empty()) columns.emplace_back("coverage");
  return columns;
}

TableRow DomainReport::TextRow(const DomainUsage& domain) const {
  TableRow row = {WaitingText(domain.waiting)};
  std::ranges::transform(domain.counts, std::back_inserter(row), CountText);
  if (ipc_) row.push_back(Ratio(domain, ipc_, false));
  if (l3_) row.push_back(Ratio(domain, l3_, true));
  if (!labels_.empty()) row.push_back(LeastCoverage(domain.counts));
  return row;
}

TableRow DomainReport::DataRow(const DomainUsage& domain) const {
  TableRow row(3);
  if (const std::optional<Figure>& time = domain.waiting) {
    row = {SecondsCell(time->value), Cell::Flag(time->is_estimate),
           time->error ? SecondsCell(*time->error) : Cell()};
  }
  row.insert(row.end(), {Ratio(domain, ipc_, false), Ratio(domain, l3_, true)});
  for (const std::optional<Figure>& count : domain.counts) {
    if (count) {
      row.insert(row.end(), {Cell::Number(count->value), Cell::Flag(count->is_estimate),
                             Cell::Number(count->error)});
    } else {
      row.resize(row.size() + 3);
    }
    const std::optional<double> coverage = count ? count->coverage : 0;
    row.push_back(coverage ? Cell::Decimal(*coverage, kRatioPlaces) : Cell());
  }
  return row;
}

std::string DomainReport::Table(std::vector<DomainUsage> domains,
                                std::chrono::system_clock::time_point end,
                                std::chrono::nanoseconds length) {
  std::ranges::stable_sort(domains, {}, &DomainUsage::id);
  const TableRow period = PeriodCells(end, length);
  std::vector<TableRow> rows;
  for (const DomainUsage& domain : domains) {
    TableRow& row = rows.emplace_back(is_text_ ? TableRow() : period);
    row.insert(row.end(), {Cell::Number(domain.id), Cell::Text(domain.name),
                           Cell::Number(domain.vcpus), SecondsCell(domain.running)});
    std::ranges::move(is_text_ ? TextRow(domain) : DataRow(domain), std::back_inserter(row));
  }
  if (!is_text_) return writer_.Format(rows);
  return fmt::format("\nDomains in the {} seconds up to {} (seconds since epoch):\n{}",
                     period[1].value(), period[0].value(), writer_.Format(rows));
}

}  // namespace op
