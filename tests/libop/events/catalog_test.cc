// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/events/catalog.h"

#include <cstdlib>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "config.h"
#include "libop/base/installation.h"
#include "libop/events/cpu_identity.h"
#include "libop/events/describe.h"
#include "libop/format/cpu_type.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::ErrorOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

void Ignore(const std::string&) {}

std::vector<Event> Resolve(std::string_view cpu_type, const std::vector<std::string>& specs) {
  return EventCatalog::ForCpuType(cpu_type).Resolve(specs, 0, Ignore);
}
Event One(std::string_view cpu_type, const std::string& spec) {
  return Resolve(cpu_type, {spec})[0];
}
Event Skylake(const std::string& spec) { return One("i386/skylake", spec); }
std::string Refusal(std::string_view cpu_type, const std::vector<std::string>& specs) {
  return ErrorOf([&] { Resolve(cpu_type, specs); });
}
PerfEncoding Raw(std::uint64_t config, std::uint64_t config1 = 0, std::uint32_t precise = 0) {
  return {PERF_TYPE_RAW, config, config1, precise};
}
template <typename T>
std::vector<T> Each(const std::vector<Event>& events, T Event::*field) {
  std::vector<T> values;
  values.reserve(events.size());
  for (const Event& event : events) values.push_back(event.*field);
  return values;
}

TEST(Catalog, SkylakeTakesTheFourEventsInTheLegacySpelling) {
  const auto events =
      Resolve("i386/skylake", {"CPU_CLK_UNHALTED:100000", "INST_RETIRED:6000",
                               "LLC_MISSES:6000:0x41:1:1", "LLC_REFS:6000:0x4f:1:1"});
  EXPECT_THAT(Each(events, &Event::perf),
              ElementsAre(Raw(0x3c), Raw(0xc0), Raw(0x412e), Raw(0x4f2e)));
  EXPECT_THAT(Each(events, &Event::counter), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(Each(events, &Event::counts_cycles), ElementsAre(true, false, false, false));
}

TEST(Catalog, SkylakeTakesTheFourEventsInThePlainSpelling) {
  const auto events = Resolve("i386/skylake", {"cycles", "instructions", "l3-hits", "l3-misses"});
  EXPECT_THAT(Each(events, &Event::perf),
              ElementsAre(Raw(0x3c), Raw(0xc0), Raw(0x4d1), Raw(0x20d1)));
  EXPECT_THAT(Each(events, &Event::count), ElementsAre(2000003, 2000003, 10007, 10007));
}

TEST(Catalog, EverySpellingOfAnEventSelectsTheSameCounterSetting) {
  for (const char* spec :
       {"MEM_LOAD_RETIRED.L3_HIT", "mem_load_retired.l3_hit:5000", "mem_load_retired:5000:l3_hit",
        "Mem_Load_Retired:5000:L3_HIT", "MEM_LOAD_RETIRED:5000:4", "mem_load_retired::0x04",
        "mem_load_retired_l3_hit:5000:0:1:1", "L3-HITS:5000:4", "r04d1"}) {
    EXPECT_EQ(Skylake(spec).perf, Raw(0x4d1)) << spec;
  }
}

TEST(Catalog, AnEventKeepsItsSpellingButForDots) {
  EXPECT_EQ(CanonicalSpec(Skylake("MEM_LOAD_RETIRED.L3_HIT:5000")),
            "MEM_LOAD_RETIRED_L3_HIT:5000:4:1:1");
  EXPECT_EQ(CanonicalSpec(Skylake("page-faults:7:0:0:1")), "page-faults:7:0:0:1");
  EXPECT_EQ(CanonicalSpec(Skylake("default")), "CPU_CLK_UNHALTED:100000:0:1:1");
  EXPECT_EQ(EventCatalog::ForCpuType("i386/skylake").DefaultEventSpec(true),
            "CPU_CLK_UNHALTED:2000003:0:1:1");
  EXPECT_EQ(CanonicalSpec(Skylake("timer:5")), "TIMER:0:0:1:1");
}

TEST(Catalog, ModifiersAreStoredInTheMaskAsOProfileStoresThem) {
  const Event event = Skylake("rs_events:2000003:empty_end");
  EXPECT_EQ(event.perf, Raw(0x0184015e));
  EXPECT_EQ(event.unit_mask, 0x01c40100U);
  EXPECT_EQ(Skylake("rs_events:2000003:1").perf, Raw(0x015e));
}

TEST(Catalog, AnyNamedMaskHasAPreciseForm) {
  EXPECT_EQ(Skylake("mem_load_retired:5000:l3_hit_pebs").perf, Raw(0x4d1, 0, 2));
  EXPECT_EQ(Skylake("FRONTEND_RETIRED.DSB_MISS_PEBS").perf, Raw(0x1c6, 0x11, 2));
}

TEST(Catalog, OffcoreEventsAreNamedForTheirMaskAndDifferOnServers) {
  const Event event = Skylake("offcore_response:5000:demand_rfo_l3_hit_any_snoop");
  EXPECT_EQ(event.name, "offcore_response_demand_rfo_l3_hit_any_snoop");
  EXPECT_EQ(event.perf, Raw(0x1b7, 0x3fc01c0002));
  EXPECT_EQ(One("i386/skylake_server", CanonicalSpec(event)).perf, Raw(0x1b7, 0x3f803c0002));
  EXPECT_THAT(Refusal("i386/skylake", {"offcore_response:5000:1"}), HasSubstr("Invalid unit mask"));
}

TEST(Catalog, AMaskThatOProfileHadWrongGetsIntelsValue) {
  EXPECT_EQ(Skylake("l2_rqsts:200003:0x41").perf, Raw(0xc124));
  EXPECT_EQ(DescribeEvent("i386/skylake", "l2_rqsts", 0x24, 0x41).unit_mask,
            "Reads of data that hit");
}

TEST(Catalog, BitmasksCombineAndAmdCodesHaveTwelveBits) {
  EXPECT_EQ(One("i386/core_2", "L2_LINES_IN:2000").perf, Raw(0x7024));
  EXPECT_EQ(One("i386/core_2", "L2_LD:2000:0x49").perf, Raw(0x4929));
  EXPECT_EQ(One("x86-64/family10", "L3_CACHE_MISSES:500:0xf7").perf, Raw(0x40000f7e1));
  EXPECT_THAT(Refusal("i386/core_2", {"ITLB:2000:1"}), HasSubstr("it has 0x2, 0x10, 0x40"));
}

TEST(Catalog, OlderNamesForCyclesAndInstructionsWorkOnEveryCpu) {
  for (const CpuType& type : AllCpuTypes()) {
    if (type.name == kTimerCpuType) continue;
    const EventCatalog catalog = EventCatalog::ForCpuType(type.name);
    const auto one = [&](const char* spec) { return catalog.Resolve({spec}, 0, Ignore).at(0); };
    for (const char* spec : {"default", "GLOBAL_POWER_EVENTS:100000:1", "CPU_CLK_UNHALTED:100000",
                             "CYCLES:150000:0:1:1", "CPU_CYCLES"}) {
      EXPECT_TRUE(one(spec).counts_cycles) << type.name << ' ' << spec;
    }
    for (const char* spec : {"INST_RETIRED_ANY_P", "RETIRED_INSTRUCTIONS:100000", "instructions"}) {
      const PerfEncoding perf = one(spec).perf;
      EXPECT_EQ(perf.config & 0xff, perf.type == PERF_TYPE_RAW ? 0xc0 : PERF_COUNT_HW_INSTRUCTIONS)
          << type.name << ' ' << spec;
    }
  }
}

TEST(Catalog, EveryVariantOfEveryEventReadsBackFromItsCanonicalForm) {
  std::size_t checked = 0;
  for (const CpuType& type : AllCpuTypes()) {
    const EventCatalog catalog = EventCatalog::ForCpuType(type.name);
    for (const TableEvent& entry : catalog.table()) {
      if (!entry.extension.empty()) continue;
      std::vector<std::string> masks = {""};
      for (const UnitMask& mask : entry.masks.masks) {
        masks.push_back(mask.name.empty() ? std::to_string(mask.value) : mask.name);
      }
      for (const std::string& mask : masks) {
        const std::string spec = fmt::format("{}:3000000:{}", entry.name, mask);
        const Event event = catalog.Resolve({spec}, 0, Ignore).at(0);
        const Event again = catalog.Resolve({CanonicalSpec(event)}, 0, Ignore).at(0);
        ASSERT_TRUE(again == event) << type.name << ' ' << spec << ' ' << CanonicalSpec(event);
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 5000U);
}

TEST(Catalog, CountersGoWhereEveryEventFits) {
  EXPECT_THAT(Each(Resolve("i386/core_2", {"CPU_CLK_UNHALTED", "page-faults", "MEM_LOAD_RETIRED"}),
                   &Event::counter),
              ElementsAre(1, 2, 0));
  EXPECT_THAT(Each(Resolve("i386/skylake", {"cycles", "l3-hits", "inst_retired.prec_dist"}),
                   &Event::counter),
              ElementsAre(0, 2, 1));
  EXPECT_THAT(Refusal("i386/core_2", {"MEM_LOAD_RETIRED", "ITLB_MISS_RETIRED"}),
              HasSubstr("Couldn't allocate"));
  EXPECT_THAT(
      Refusal("x86-64/hammer", {"cycles", "instructions", "branches", "branch-misses", "r41"}),
      HasSubstr("Need 5 counters but only has 4"));
  EXPECT_THAT(Refusal("i386/skylake", {"frontend_retired.l2_miss", "frontend_retired.l1i_miss"}),
              HasSubstr("frontend_retired_l1i_miss needs a register"));
}

TEST(Catalog, EventsMayTakeTurnsIfTheCallerAllows) {
  const auto events = EventCatalog::ForCpuType("i386/core_2")
                          .ResolveParsed({{"cycles"}, {"MEM_LOAD_RETIRED"}, {"ITLB_MISS_RETIRED"}},
                                         {.take_turns = true}, Ignore);
  EXPECT_EQ(events.size(), 3U);
}

TEST(Catalog, BadSpecificationsGetCauseAndRemedy) {
  const std::pair<const char*, const char*> cases[] = {
      {"LLC_MISES:6000", "the nearest is LLC_MISSES"},
      {"mem_load_retired.l3hit", "the nearest is mem_load_retired.l3_hit"},
      {"l2_rqsts:5000:rfo_mis", "the nearest is rfo_miss"},
      {"CPU_CLK_UNHALTED:10", "Count 10 for event CPU_CLK_UNHALTED is below the minimum 6000"},
      {"page-faults:0", "below the minimum 1"},
      {"cycles:many", "Invalid event part many"},
      {"cycles:4294967296", "not a number below 2^32"},
      {"cycles:100000:7", "Invalid unit mask 7"},
      {"cycles:100000:0:0:0", "neither in the kernel nor in user code"},
      {"cycles:100000:0:1:1:1", "Invalid event"},
      {"../x", "Invalid event"},
      {"", "Invalid event"},
      {"default:5", "takes no count"},
  };
  for (const auto& [spec, text] : cases)
    EXPECT_THAT(Refusal("i386/skylake", {spec}), HasSubstr(text));
  EXPECT_THAT(Refusal("i386/skylake", {"cycles:100000", "CPU_CLK_UNHALTED:100000"}),
              HasSubstr("All events must be distinct"));
  EXPECT_THAT(Refusal("i386/arch_perfmon", {"l3-hits"}), HasSubstr("has no event for l3-hits"));
  EXPECT_THAT(Refusal("x86-64/family10", {"IBS_OP_ALL:100000"}), HasSubstr("needs ibs_op"));
  EXPECT_THAT(Refusal("i386/skylak", {}), HasSubstr("the nearest is i386/skylake"));
}

TEST(Catalog, ALowCountWithCallGraphsIsOnlyANotice) {
  std::vector<std::string> notices;
  const Notify collect = [&](const std::string& line) { notices.push_back(line); };
  const EventCatalog catalog = EventCatalog::ForCpuType("i386/skylake");
  catalog.Resolve({"CPU_CLK_UNHALTED:90000", "page-faults:1"}, 8, collect);
  EXPECT_THAT(notices, IsEmpty());
  EXPECT_EQ(catalog.Resolve({"LLC_MISSES:6000"}, 8, collect).at(0).count, 6000U);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("from 6000 to 90000")));
}

TEST(Catalog, AMaskOfZeroThatIsNotListedMeansTheDefaultWithANotice) {
  std::string notice;
  const auto events =
      EventCatalog::ForCpuType("i386/skylake")
          .Resolve({"l2_rqsts:1000:0:0:1"}, 0, [&](const std::string& line) { notice = line; });
  EXPECT_EQ(CanonicalSpec(events.at(0)), "l2_rqsts:1000:33:0:1");
  EXPECT_THAT(notice, HasSubstr("using its default, 0x21"));
}

TEST(Catalog, AGenericCacheEventSaysThatItMayNotBeTheLastLevel) {
  std::string notice;
  const auto events = EventCatalog::ForCpuType("x86-64/generic")
                          .Resolve({"LLC_MISSES:6000:0x41:1:1"}, 0,
                                   [&](const std::string& line) { notice = line; });
  EXPECT_EQ(events.at(0).perf, (PerfEncoding{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES}));
  EXPECT_THAT(notice, AllOf(HasSubstr("LLC_MISSES"), HasSubstr("L2")));
}

TEST(Catalog, WithNoPmuCyclesResolveAsTheUserWroteThem) {
  EXPECT_EQ(One("timer", "default").kind, Event::Kind::kTimer);
  for (const char* spec : {"GLOBAL_POWER_EVENTS:100000:1:1:1", "CPU_CLK_UNHALTED:10:0:0:1",
                           "CPU_CLK_UNHALTED_THREAD_P:50000:0:1:1"}) {
    const Event event = One("timer", spec);
    EXPECT_EQ(CanonicalSpec(event), spec);
    EXPECT_TRUE(event.kind == Event::Kind::kHardware && event.counts_cycles) << spec;
  }
  EXPECT_TRUE(One("timer", "cpu_clk_unhalted:100000:thread").counts_cycles);
}

TEST(Catalog, WithNoPmuOnlySoftwareEventsRemain) {
  EXPECT_THAT(Each(Resolve("timer", {"PAGE_FAULTS", "context-switches", "TIMER"}), &Event::kind),
              ElementsAre(Event::Kind::kSoftware, Event::Kind::kSoftware, Event::Kind::kTimer));
  for (const char* spec : {"LLC_MISSES:6000", "instructions", "L2_LINES_IN:2000:0:0:1", "r01c2",
                           "DATA_CACHE_MISSES", "cpu_clk_unhalted:100000:ring0_trans"}) {
    EXPECT_THAT(Refusal("timer", {spec}), HasSubstr("this machine has no PMU")) << spec;
  }
  EXPECT_THAT(Refusal("timer", {"page-fault"}), HasSubstr("unknown: the nearest is page-faults"));
}

TEST(Catalog, ACpuWithNoTableGetsItsEventsFromLibpfm) {
#ifndef HAVE_PFM
  GTEST_SKIP() << "built without libpfm4";
#endif
  EXPECT_EQ(One("i386/icelake", "l3-hits").perf, Raw(0x4d1));
  EXPECT_EQ(One("i386/icelake", "OCR.DEMAND_DATA_RD.ANY_RESPONSE").perf, Raw(0x1b7, 0x10001));
  EXPECT_EQ(One("i386/icelake", "CPU_CLK_UNHALTED::DISTRIBUTED").perf, Raw(0x2ec));
  EXPECT_EQ(One("i386/sapphirerapids", "l3-misses").perf, Raw(0x20d1));
  EXPECT_EQ(One("x86-64/zen1", "RETIRED_NEAR_RETURNS").perf, Raw(0xc8));
  EXPECT_EQ(One("x86-64/zen2", "l3-misses").perf, Raw(0x5843));
  EXPECT_EQ(One("x86-64/zen3", "RETIRED_FUSED_INSTRUCTIONS").perf, Raw(0x1000000d0));
  EXPECT_EQ(One("x86-64/zen4", "l3-hits").perf, Raw(0x243));
  EXPECT_EQ(std::getenv("LIBPFM_ENCODE_INACTIVE"), nullptr);
}

TEST(CpuIdentity, EveryProcessorHasAType) {
  const auto type_of = [](const char* vendor, unsigned family, unsigned model) {
    return CpuTypeOf(
        ParseCpuIdentity(fmt::format("processor\t: 0\nvendor_id\t: {}\ncpu family\t: "
                                     "{}\nmodel\t\t: {}\nmodel name\t: x\n\nmodel : 1\n",
                                     vendor, family, model)));
  };
  for (const unsigned model : {78U, 94U, 142U, 158U, 165U, 166U}) {
    EXPECT_EQ(type_of("GenuineIntel", 6, model), "i386/skylake");
  }
  EXPECT_EQ(type_of("GenuineIntel", 6, 85), "i386/skylake_server");
  EXPECT_EQ(type_of("GenuineIntel", 6, 151), "i386/arch_perfmon");  // Alder Lake
  EXPECT_EQ(type_of("AuthenticAMD", 23, 49), "x86-64/zen2");
  EXPECT_EQ(type_of("AuthenticAMD", 25, 17), "x86-64/zen4");
  EXPECT_EQ(type_of("AuthenticAMD", 26, 2), "x86-64/generic");
  EXPECT_EQ(CpuTypeOf(ParseCpuIdentity("processor : 0\nCPU part : 0xd07\n")), "generic");
  for (unsigned number = 0; number < 256; ++number) {
    EXPECT_NE(FindCpuType(type_of("GenuineIntel", 6, number)), nullptr);
    EXPECT_NE(FindCpuType(type_of("AuthenticAMD", number, 0)), nullptr);
  }
}

TEST(CpuType, ANumberMeansWhatTheVersionSays) {
  EXPECT_EQ(FindCpuType(FileVersion::k099, 40)->name, "i386/core_2");
  EXPECT_EQ(FindCpuType(FileVersion::k14, 32)->name, "i386/core_2");
  EXPECT_EQ(FindCpuType(FileVersion::k099, 80)->name, "s390/zEC12");
  EXPECT_EQ(FindCpuType(FileVersion::k14, 80)->name, "i386/skylake");
  EXPECT_EQ(FindCpuType(FileVersion::k099, 84), nullptr);
  EXPECT_EQ(FindCpuType(FileVersion::k14, CpuType::kNoNumber), nullptr);
}

TEST(CpuType, AnOldReaderGetsNoNumberThatItWouldMisread) {
  EXPECT_EQ(HeaderCpuNumber("i386/skylake", FileVersion::k099), 52U);
  EXPECT_EQ(HeaderCpuNumber("i386/skylake_server", FileVersion::k14), 80U);
  EXPECT_EQ(HeaderCpuNumber("i386/broadwell", FileVersion::k14), 41U);
  EXPECT_EQ(HeaderCpuNumber("i386/haswell", FileVersion::k099), 79U);
  EXPECT_EQ(HeaderCpuNumber("i386/haswell", FileVersion::k095), 52U);
  EXPECT_EQ(HeaderCpuNumber("x86-64/zen3", FileVersion::k099), 81U);
  EXPECT_EQ(HeaderCpuNumber("x86-64/zen3", FileVersion::k095), CpuType::kNoNumber);
  EXPECT_EQ(HeaderCpuNumber("generic", FileVersion::k14), CpuType::kNoNumber);
}

TEST(Header, KeepsACodeOnlyIfAnOldReaderTakesItForThisEvent) {
  const auto keeps = [](const char* cpu_type, const char* spec, FileVersion version) {
    const Event event = One(cpu_type, spec);
    return HeaderFor(event, cpu_type, version).event_code == event.code;
  };
  EXPECT_TRUE(keeps("i386/skylake", "cycles", FileVersion::k099));
  EXPECT_TRUE(keeps("i386/skylake_server", "l3-hits", FileVersion::k14));
  EXPECT_TRUE(keeps("i386/haswell", "l2_rqsts", FileVersion::k099));
  EXPECT_TRUE(keeps("x86-64/zen3", "instructions", FileVersion::k099));
  EXPECT_FALSE(keeps("i386/skylake", "inst_retired.nop", FileVersion::k099));
  EXPECT_FALSE(keeps("i386/skylake", "br_inst_retired.near_call", FileVersion::k099));
  EXPECT_FALSE(keeps("i386/skylake", "dsb2mite_switches.count", FileVersion::k14));
  EXPECT_FALSE(keeps("i386/skylake", "r04d1", FileVersion::k14));
  EXPECT_FALSE(keeps("x86-64/hammer", "page-faults", FileVersion::k099));
}

TEST(Header, OnlyTheTimerGetsTheTimersNumber) {
  EXPECT_EQ(HeaderFor({}, "i386/skylake", FileVersion::k14).cpu_number, 4U);
  EXPECT_NE(HeaderFor(One("timer", "page-faults"), "timer", FileVersion::k14).cpu_number, 4U);
}

TEST(Describe, GoesByNameThenByCodeAndNeverFails) {
  const auto text = [](const char* cpu_type, const char* name, unsigned code, unsigned mask) {
    const EventDescription description = DescribeEvent(cpu_type, name, code, mask);
    return description.event + " / " + description.unit_mask;
  };
  EXPECT_EQ(text("i386/core_2", "L2_RQSTS", 0x2e, 0x41), "Requests to the L2 / multiple flags");
  EXPECT_EQ(text("i386/core_2", "LLC_MISSES", 0x2e, 0x41),
            "Requests that missed the last cache level / The only mask");
  EXPECT_EQ(text("i386/core_2", "RENAMED", 0xc0, 0), "Completed instructions / No unit mask");
  EXPECT_EQ(text("timer", "page-faults", 0x7f000002, 0), "Page faults / No unit mask");
  EXPECT_EQ(text("no/such", "a/b", 1, 1), "no description / multiple flags");
}

class EventsDir : public ::testing::Test {
 protected:
  EventsDir() { ::setenv("OPROFILE_EVENTS_DIR", dir_.path().c_str(), 1); }
  ~EventsDir() override { ::unsetenv("OPROFILE_EVENTS_DIR"); }

  void Write(std::string_view events, std::string_view masks) {
    dir_.Write("i386/atom/events", events);
    dir_.Write("i386/atom/unit_masks", masks);
  }
  std::string Problem(std::string_view events, std::string_view masks = "name:z\n\t0x0 None\n") {
    Write(events, masks);
    return Refusal("i386/atom", {});
  }

  testing::ScratchDir dir_;
};

TEST_F(EventsDir, ReplacesTheInstalledTablesThatItHas) {
  Write(
      "\xef\xbb\xbf# Mine\r\n\r\n name:MINE um:a,b  event:0XAB filter:2 minimum:9 counters:1 : It: "
      "too\r\n",
      "name:a type:bitmask default:two\r\n\t0x01 One\r\n\t0x02 extra:inv,cmask=A two\r\n"
      "name:b type:exclusive default:0x4\r\n  0x04 Four\r\n");
  EXPECT_EQ(One("i386/atom", "mine:9").perf, Raw(0x0a8002ab));
  EXPECT_EQ(One("i386/atom", "mine:9:5").perf, Raw(0x05ab));
  EXPECT_EQ(One("i386/atom", "mine").counter, 1U);
  EXPECT_EQ(DescribeEvent("i386/atom", "MINE", 0xab, 4).event, "It: too");
  EXPECT_EQ(Skylake("l3-hits").perf, Raw(0x4d1));
}

TEST_F(EventsDir, ADamagedTableIsNamedWithItsLine) {
  EXPECT_THAT(Problem("#\nevent:0xZZ um:z name:A"),
              HasSubstr("atom/events:2: \"0xZZ\" is not a number"));
  EXPECT_THAT(Problem("event:1 um:y name:A"), HasSubstr("no set \"y\""));
  EXPECT_THAT(Problem("event:1 um:z name:A.B"), HasSubstr("cannot hold a dot"));
  EXPECT_THAT(Problem("event:1 um:z name:A counters:40"), HasSubstr("no counter 40"));
  EXPECT_THAT(Problem("event:1 um:z name:A", "name:z\n"), HasSubstr("needs name:"));
  EXPECT_THAT(Problem("", "\t0x1 Early"), HasSubstr("unit_masks:1: a unit mask comes before"));
  EXPECT_THAT(Problem("", "name:z\n\t0x1 extra:cmask=100 x"), HasSubstr("not a number in range"));
  EXPECT_THAT(Problem("include:i386/atom"), HasSubstr("includes itself"));
  EXPECT_EQ(DescribeEvent("i386/atom", "A", 1, 0).event, "no description");
}

TEST_F(EventsDir, MustExist) {
  ::setenv("OPROFILE_EVENTS_DIR", (dir_.path() / "gone").c_str(), 1);
  EXPECT_THAT(Refusal("i386/skylake", {}), HasSubstr("which is no directory"));
}

TEST(Tables, HaveDescriptionsUniqueMaskNamesAndDefaultsThatExist) {
  std::size_t tables = 0;
  for (const CpuType& type : AllCpuTypes()) {
    if (!HasEventTable(InstalledEventTables(), type.name)) continue;
    ++tables;
    std::set<std::string> seen;
    for (const TableEvent& event : ReadEventTable(InstalledEventTables(), type.name)) {
      SCOPED_TRACE(fmt::format("{} {}", type.name, event.name));
      EXPECT_GT(event.description.size(), 8U);
      EXPECT_TRUE(event.counters == 0 || (event.counters & ((1U << type.counters) - 1)) != 0);
      bool has_default = event.masks.default_name.empty();
      for (const UnitMask& mask : event.masks.masks) {
        has_default = has_default || mask.name == event.masks.default_name;
        if (!mask.name.empty()) {
          EXPECT_TRUE(seen.insert(event.name + '.' + mask.name).second) << mask.name;
        }
      }
      EXPECT_TRUE(has_default);
    }
  }
  EXPECT_EQ(tables, 15U);
}

}  // namespace
}  // namespace op
