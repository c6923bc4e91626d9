// SPDX-License-Identifier: GPL-2.0-or-later
// Checks events/ against three references: Intel's lists and OProfile's tables, as two files in
// ../shared/events if that is there, and libpfm4.
#include <map>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "config.h"
#include "libop/base/installation.h"
#include "libop/base/text.h"
#include "libop/events/catalog.h"

namespace op {
namespace {

using Row = std::map<std::string, std::string>;

std::vector<Row> ReadReference(const char* name) {
  const std::string text =
      TryReadFile(InstalledEventTables() / "../../shared/events" / name).value_or("");
  std::vector<std::string_view> titles;
  std::vector<Row> rows;
  for (const std::string_view line : SplitLines(text)) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string_view> cells = Split(line, '\t');
    if (titles.empty()) {
      titles = cells;
      continue;
    }
    Row& row = rows.emplace_back();
    for (std::size_t i = 0; i < titles.size(); ++i) row[std::string(titles[i])] = cells.at(i);
  }
  return rows;
}

std::uint64_t Number(std::string_view text, int base = 0) {
  return ParseNumber(text, base).value();
}

Event One(const EventCatalog& catalog, const std::string& spec) {
  return catalog.Resolve({spec}, 0, [](const std::string&) {}).at(0);
}

PerfEncoding IntelsEncoding(const Row& row) {
  // Intel gives a fixed counter's event no real code. Linux takes the general counter's code for
  // two of them, and Intel's placeholder for the third.
  const std::string& counters = row.at("counters");
  const std::uint64_t code = Number(Split(row.at("code"), ',').front());
  const std::uint64_t select = counters == "fixed0"   ? 0xc0
                               : counters == "fixed1" ? 0x3c
                                                      : code | Number(row.at("umask")) << 8;
  return {.type = PERF_TYPE_RAW,
          .config = select | Number(row.at("edge")) << 18 | Number(row.at("any")) << 21 |
                    Number(row.at("inv")) << 23 | Number(row.at("cmask")) << 24,
          .config1 = row.at("msr_value") == "-" ? 0 : Number(row.at("msr_value")),
          .precise_ip = row.at("pebs") == "2" ? 2U : 0U};
}

TEST(IntelsLists, EveryEventHasItsEncodingCountersAndPeriod) {
  const std::vector<Row> rows = ReadReference("skylake-encodings.tsv");
  if (rows.empty()) GTEST_SKIP() << "no ../shared/events";
  const std::map<std::string, std::uint32_t> limited = {{"0-3", 0xf}, {"1", 0x2}, {"0,2,3", 0xd}};
  for (const auto& [model, cpu_type, expected] :
       {std::tuple{"SKL", "i386/skylake", 564}, {"SKX", "i386/skylake_server", 470}}) {
    const EventCatalog catalog = EventCatalog::ForCpuType(cpu_type);
    int checked = 0;
    for (const Row& row : rows) {
      if (row.at("model").find(model) == std::string::npos) continue;
      SCOPED_TRACE(fmt::format("{} {}", model, row.at("name")));
      const Event event = One(catalog, row.at("name"));
      PerfEncoding encoding = IntelsEncoding(row);
      // Alone, this name is only a template. Ours counts demand reads with any response.
      if (row.at("name") == "OFFCORE_RESPONSE") encoding.config1 = 0x10001;
      EXPECT_EQ(event.perf, encoding);
      EXPECT_EQ(event.count, Number(row.at("period")));
      const auto counters = limited.find(row.at("counters_ht_off"));
      EXPECT_EQ(event.allowed_counters, counters == limited.end() ? 0 : counters->second);
      if (row.at("pebs") == "1") {
        encoding.precise_ip = 2;
        EXPECT_EQ(One(catalog, row.at("name") + "_PEBS").perf, encoding);
      }
      ++checked;
    }
    EXPECT_EQ(checked, expected);
  }
}

// VALUE[:NAME[:FLAGS]]
UnitMask ParseLegacyMask(std::string_view text) {
  std::vector<std::string_view> parts = Split(text, ':');
  parts.resize(3);
  UnitMask mask{.value = static_cast<std::uint32_t>(Number(parts[0])),
                .name = std::string(parts[1])};
  for (const std::string& flag : SplitList(parts[2])) {
    if (flag == "inv") mask.modifiers |= EventSelect::kInvert;
    if (flag == "edge") mask.modifiers |= EventSelect::kEdge;
    if (flag == "any") mask.modifiers |= EventSelect::kAnyThread;
    if (flag == "pebs") mask.precise = true;
    if (flag.starts_with("cmask=")) {
      mask.modifiers |= static_cast<std::uint32_t>(Number(flag.substr(6), 16)) << 24;
    }
  }
  return mask;
}

// Where our setting of the counter is not OProfile's, and why.
std::set<std::string> DifferencesFromOProfile() {
  return {
      // Intel's list says otherwise.
      "1.4.0 skylake arith_divider_active:divider_active",
      "1.4.0 skylake br_inst_retired:all_branches_pebs",
      "1.4.0 skylake cpu_clk_unhalted:ref_tsc",
      "1.4.0 skylake cpu_clk_unhalted:thread_any",
      "1.4.0 skylake l2_lines_in_all:all",
      "1.4.0 skylake l2_rqsts:code_rd_hit",
      "1.4.0 skylake l2_rqsts:demand_data_rd_hit",
      "1.4.0 skylake l2_rqsts:rfo_hit",
      "1.4.0 skylake uops_retired:stall_cycles",
      "1.4.0 skylake uops_retired:total_cycles",
      "1.4.0 skylake rtm_retired:aborted",  // it must be precise
      // OProfile has two entries of this name, and the first wins there too.
      "both westmere MACRO_INSTS:1",
      "0.9.9 westmere OFFCORE_RESPONSE_ANY_DATA:1",
      "both westmere BR_INST_RETIRED default",
      "both westmere INST_RETIRED default",
      // The two releases disagree, and the other is followed.
      "0.9.9 haswell uops_executed:cycles_ge_2_uops_exec",
      "0.9.9 haswell uops_executed:cycles_ge_3_uops_exec",
      "0.9.9 haswell uops_executed:cycles_ge_4_uops_exec",
      "0.9.9 nehalem UOPS_ISSUED:stalled_cycles",
      "1.4.0 haswell uops_retired:core_stall_cycles",
      "1.4.0 haswell uops_retired:total_cycles",
      "1.4.0 haswell br_inst_retired default",
      "1.4.0 haswell br_misp_retired default",
      "1.4.0 haswell cycle_activity default",
      "1.4.0 haswell machine_clears default",
      "1.4.0 haswell mem_uops_retired default",
      "1.4.0 haswell offcore_requests default",
      "1.4.0 haswell uops_executed default",

  };
}

void ExpectLegacyEntry(const EventCatalog& catalog, const Row& row) {
  std::uint32_t counters = 0;
  const std::string& list = row.at("counters");
  const bool is_extension = list.starts_with("ext:");
  for (const std::string& counter : SplitList(list == "cpuid" || is_extension ? "" : list)) {
    counters |= 1U << Number(counter);
  }
  // Intel's list has the say on Skylake's counters. On Haswell's, the releases disagree once.
  const bool any_counters =
      row.at("cpu_type") == "i386/skylake" ||
      (row.at("cpu_type") == "i386/haswell" && row.at("name") == "rtm_retired");
  const auto matches = [&](const TableEvent& event) {
    return event.name == row.at("name") && event.code == Number(row.at("code")) &&
           event.minimum <= Number(row.at("min_count")) &&
           (any_counters || event.counters == counters) &&
           event.extension == (is_extension ? list.substr(4) : "");
  };
  EXPECT_TRUE(std::ranges::any_of(catalog.table(), matches));
}

TEST(OProfilesTables, EveryEventAndMaskIsAcceptedAndSetsTheSameBits) {
  const std::vector<Row> rows = ReadReference("legacy-event-names.tsv");
  if (rows.empty()) GTEST_SKIP() << "no ../shared/events";
  std::map<std::string, EventCatalog> catalogs;
  std::set<std::string> differences;
  for (const Row& row : rows) {
    const std::string &cpu_type = row.at("cpu_type"), &name = row.at("name");
    SCOPED_TRACE(fmt::format("{} {}", cpu_type, name));
    if (!catalogs.contains(cpu_type))
      catalogs.emplace(cpu_type, EventCatalog::ForCpuType(cpu_type));
    const EventCatalog& catalog = catalogs.at(cpu_type);
    if (cpu_type == "timer") {
      EXPECT_EQ(One(catalog, name).kind, Event::Kind::kTimer);
      continue;
    }
    ExpectLegacyEntry(catalog, row);
    std::set<std::string> mask_names = {""};
    for (const std::string_view text : SplitWords(row.at("masks"))) {
      UnitMask theirs = ParseLegacyMask(text);
      // OProfile forgot the flag on many masks of Haswell and Broadwell that are named for it.
      theirs.precise = theirs.precise || theirs.name.ends_with("_pebs");
      // Where OProfile used a name twice, the second mask could be had only by its number.
      const std::string mask =
          mask_names.insert(theirs.name).second ? theirs.name : std::to_string(theirs.Number());
      const Selection ours = catalog.Lookup(name, mask);
      if (ours.mask.Number() != theirs.Number() || ours.event.code != Number(row.at("code"))) {
        differences.insert(
            fmt::format("{} {} {}:{}", row.at("release"), Split(cpu_type, '/').back(), name, mask));
      }
    }
    const std::string& default_mask = row.at("default_mask");
    if (catalog.Lookup(name, "").mask.Number() !=
        catalog.Lookup(name, default_mask).mask.Number()) {
      differences.insert(
          fmt::format("{} {} {} default", row.at("release"), Split(cpu_type, '/').back(), name));
    }
  }
  EXPECT_THAT(differences, ::testing::ContainerEq(DifferencesFromOProfile()));
  EXPECT_EQ(catalogs.size(), 13U);
}

}  // namespace
}  // namespace op
