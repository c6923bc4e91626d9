// SPDX-License-Identifier: GPL-2.0-or-later
// Compares the perf_event_attr that is opened for each Skylake event with libpfm4's.
#include <map>
#include <regex>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "config.h"
#include "libop/events/catalog.h"
#include "libop/events/pfm_table.h"
#include "oprofiled/source/perf/perf_event.h"

#ifdef HAVE_PFM
#include <perfmon/pfmlib.h>

// Its header brings a copy of <linux/perf_event.h>, so the one structure is repeated here.
struct PfmPerfRequest {
  perf_event_attr* attributes;
  char** full_name;
  std::size_t size;
  int index, cpu, flags, padding;
};

namespace op {
namespace {

using Renames = std::vector<std::pair<const char*, const char*>>;

std::string Describe(const perf_event_attr& attributes) {
  return fmt::format(
      "type {} config {:#x} config1 {:#x} period {} precise {} no kernel {} no user {}",
      attributes.type, attributes.config, attributes.config1, attributes.sample_period,
      attributes.precise_ip + 0, attributes.exclude_kernel != 0, attributes.exclude_user != 0);
}

// libpfm4's name for EVENT.MASK, where it is another. The patterns apply one after the other.
std::string LibpfmsName(std::string name) {
  static const Renames renames = {
      {"_pebs$", ""},
      {"\\.$", ""},
      // OProfile's spellings
      {"^BR_MISS_PRED_RETIRED", "MISPREDICTED_BRANCH_RETIRED"},
      {"^(.*)_(.*)\\.\\2$", "$1.$2"},
      {"\\.u([0-9])", ".$1"},
      {"aborted_misc1", "aborted_mem"},
      {"aborted_(misc2|timer)", "aborted_tmr"},
      {"aborted_misc3", "aborted_unfriendly"},
      {"aborted_misc4", "aborted_memtype"},
      {"aborted_misc5", "aborted_events"},
      // Intel's
      {"^LLC_MISSES", "longest_lat_cache.miss"},
      {"^LLC_REFS", "longest_lat_cache.reference"},
      {"unhalted\\.thread(_p)?_any", "unhalted.thread_p:t=1"},
      {"unhalted\\.thread$", "unhalted.thread_p"},
      {"cpu_clk_unhalted\\.ref_tsc", "UNHALTED_REFERENCE_CYCLES:u=1"},
      {"^inst_retired\\.any$", "inst_retired.any_p"},
      {"total_cycles_ps", "total_cycles"},
      {"cond_ntaken", "not_taken"},
      {"^decode\\.", "ild_stall."},
      {"icache_tag\\.stalls", "icache_64b.iftag_stall"},
      {"useless_pref", "useless_hwpf"},
      {"\\.hle_elision_buffer_full", ".abort_hle_elision_buffer_full"},
      {"cycles_with_data_rd", "all_data_rd_cycles"},
      {"cycles_ge_(.)_uops?_exec", "thread:c=$1"},
      {"idq\\.dsb_cycles_any", "idq.all_dsb_cycles_any_uops"},
      {"idq\\.dsb_cycles_ok", "idq.all_dsb_cycles_4_uops"},
      {"idq\\.(dsb|mite|ms|ms_dsb)_cycles$", "idq.$1_uops_cycles"},
      {"lsd\\.cycles_ok", "lsd.cycles_4_uops"},
      {"(cycles_le_._uop)_deliv", "$1s_deliv"},
      {"load_latency_gt_", "load_latency:ldlat="},
      {"latency_ge_2_bubbles_ge_1", "idq_1_bubble:fe_thres=2"},
      {"latency_ge_2_bubbles_ge_(.)", "idq_$1_bubbles:fe_thres=2"},
      {"latency_ge_", "idq_4_bubbles:fe_thres="},
      // It composes an offcore event of a request, a supplier and a snoop result.
      {"^offcore_response\\.(.*?)_(any_response|l3_hit|l3_miss|l4_hit|supplier_none)",
       "offcore_response_0.$1:$2"},
      {"(response_0\\.)demand_", "$1dmnd_"},
      {"(response_0\\.)all_pf_data_rd", "$1any_data_pf"},
      {"(response_0\\.)all_pf_rfo", "$1pf_l2_rfo:pf_l3_rfo"},
      {"(response_0\\.)all_(data_rd|rfo)", "$1any_$2"},
      {":l3_hit_([mes])_", ":l3_hit$1_"},
      {":l3_miss_local_dram", ":l3_miss_local"},
      {"(response_0.*)_any_snoop", "$1:snp_any"},
      {"(response_0.*)_spl_hit", "$1:spl_hit"},
      {"_no_snoop_needed", ":snp_not_needed"},
      {"_snoop_miss_or_no_fwd", ":snp_miss:snp_hit_no_fwd"},
      {"_hit_other_core_no_fwd", ":snp_hit_no_fwd"},
      {"_hit_other_core_fwd", ":snp_hit_with_fwd"},
      {"_hitm_other_core", ":snp_hitm"},
      {"(response_0.*)_snoop_", "$1:snp_"},
      {"\\.", ":"},
  };
  static const std::vector<std::regex> patterns = [] {
    std::vector<std::regex> compiled;
    for (const auto& [pattern, replacement] : renames) compiled.emplace_back(pattern);
    return compiled;
  }();
  for (std::size_t i = 0; i < patterns.size(); ++i)
    name = std::regex_replace(name, patterns[i], renames[i].second);
  return name;
}

// Patterns of "PMU EVENT.MASK" for which libpfm4 has another encoding or none, with the reason.
// In each case, ours is the one in Intel's list.
constexpr std::pair<const char*, const char*> kDifferences[] = {
    {"uops_retired\\.(stall|total)_cycles",
     "libpfm4 has mask 1 for 2, and in one a threshold of 10 for 16"},
    {"all_branches_pebs", "libpfm4 keeps mask 0 for the precise form, which needs mask 4"},
    {"UNHALTED_REFERENCE_CYCLES",
     "libpfm4 gives this name to the fixed counter, OProfile to the bus clock"},
    {"dsb2mite_switches\\.count|retired\\.(._flops|scalar|vector|nop|macro_fused)$|\\.decoders|"
     "clears_count|history_reset|sw_prefetch_access\\.any",
     "libpfm4 4.13 lacks it"},
    {"response.*(all_reads|l3_miss_remote)",
     "libpfm4 has no name for this offcore request or supplier"},
    {"response.*l3_miss_(?!local)", "for libpfm4, an offcore L3 miss is only one to local memory"},
    {"skl .*response.*spl_hit", "libpfm4 adds every snoop result to SPL_HIT"},
    {"skl .*response.*any_snoop", "libpfm4 leaves SPL_HIT out of any snoop result"},
};

std::string LibpfmsAttributes(const std::string& name) {
  perf_event_attr attributes{};
  PfmPerfRequest request{.attributes = &attributes};
  const int status =
      pfm_get_os_event_encoding(name.c_str(), PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &request);
  return status == PFM_SUCCESS ? Describe(attributes) : "none";
}

TEST(Libpfm, EncodesEachSkylakeEventAsWeDo) {
  ASSERT_FALSE(ReadPfmTable("i386/atom").empty());  // this sets the library up for absent CPUs
  std::map<std::string, int> outcomes;
  for (const auto& [cpu_type, pmu] :
       {std::pair{"i386/skylake", "skl"}, {"i386/skylake_server", "skx"}}) {
    const EventCatalog catalog = EventCatalog::ForCpuType(cpu_type);
    for (const TableEvent& entry : catalog.table()) {
      for (const UnitMask& mask : entry.masks.masks) {
        const Event event =
            catalog.Resolve({fmt::format("{}:3000000:{}:0:1", entry.name, mask.name)}, 0, {}).at(0);
        const std::string ours = Describe(PerfEvent::Sampling(event, 0));
        const std::string name = entry.name + '.' + mask.name;
        const std::string their_name = fmt::format(
            "{}::{}:period=3000000{}", pmu, LibpfmsName(name), mask.precise ? ":precise=2" : "");
        const std::string theirs = LibpfmsAttributes(their_name);
        const std::string label = fmt::format("{} {}", pmu, name);
        if (ours == theirs) {
          ++outcomes["the same"];
          continue;
        }
        const auto* const known = std::ranges::find_if(kDifferences, [&](const auto& difference) {
          return std::regex_search(label, std::regex(difference.first));
        });
        if (known != std::end(kDifferences)) {
          ++outcomes[known->second];
        } else {
          ADD_FAILURE() << label << " is " << ours << ", but " << their_name << " is " << theirs;
        }
      }
    }
  }
  for (const auto& [reason, events] : outcomes) fmt::print("{:5} {}\n", events, reason);
  EXPECT_GT(outcomes["the same"], 900);
}

}  // namespace
}  // namespace op

#else

TEST(Libpfm, EncodesEachSkylakeEventAsWeDo) { GTEST_SKIP() << "built without libpfm4"; }

#endif
