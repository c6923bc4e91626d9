// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/platform/xen_counters.h"

#include <gmock/gmock.h>

namespace op {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Xenoprof = XenFacts::Xenoprof;

Machine Dom0(const char* pmu_mode, const char* cpu_type = "i386/skylake") {
  return {.is_dom0 = true, .xen_cpu_type = cpu_type, .is_xen_pv = true, .pmu_mode = pmu_mode};
}

std::vector<std::string> Lines(const std::vector<Error>& obstacles) {
  std::vector<std::string> lines(obstacles.size());
  std::ranges::transform(obstacles, lines.begin(), &Error::Describe);
  return lines;
}

TEST(Watchdog, IsOnByTheLastWordThatSetsIt) {
  for (const char* line : {"watchdog", "a watchdog=force b", "watchdog=1", "watchdog_timeout=9",
                           "no-watchdog watchdog-timeout=3"}) {
    EXPECT_TRUE(MayHaveWatchdog({line})) << line;
  }
  for (const char* line : {"", "watchdog=off", "watchdog no-watchdog",
                           "watchdog watchdog_timeout=0", "watchdogs x=watchdog"}) {
    EXPECT_FALSE(MayHaveWatchdog({line})) << line;
  }
  EXPECT_TRUE(MayHaveWatchdog({std::nullopt}));
}

TEST(XenObstacles, AreNoneOnAHostThatIsSetUp) {
  EXPECT_THAT(XenoprofObstacles(Dom0("off"), {""}), IsEmpty());
  Machine machine = Dom0("all");
  machine.has_pmu = true;
  EXPECT_THAT(VpmuObstacles(machine, {"vpmu=on"}), IsEmpty());
}

TEST(XenObstacles, ComeAllAtOnce) {
  const XenFacts xcp_ng{"dom0_mem=8192M watchdog dom0_max_vcpus=1-16", Xenoprof::kNotBuilt};
  EXPECT_THAT(Lines(XenoprofObstacles(Dom0("off"), xcp_ng)),
              ElementsAre(HasSubstr("CONFIG_XENOPROF"), HasSubstr("would end Xen's watchdog")));
  EXPECT_THAT(Lines(VpmuObstacles(Dom0("off"), xcp_ng)),
              ElementsAre(HasSubstr("with vpmu=on"), HasSubstr("without the option watchdog")));
  EXPECT_THAT(Lines(VpmuObstacles(Dom0(""), {""})),
              ElementsAre(HasSubstr("CONFIG_XEN_HAVE_VPMU"), HasSubstr("with vpmu=on")));
  EXPECT_THAT(Lines(VpmuObstacles({.is_dom0 = true}, {"vpmu=rtm-abort"})),
              ElementsAre(HasSubstr("dom0=pv"), HasSubstr("with vpmu=on")));
  EXPECT_THAT(Lines(VpmuObstacles(Dom0("self"), {"vpmu"})),
              ElementsAre(HasSubstr("found no counters")));
  EXPECT_THAT(Lines(XenoprofObstacles(Dom0("self"), {"vpmu"})),
              ElementsAre(HasSubstr("holds the counters")));
}

TEST(XenObstacles, NameNoRebootThatCannotHelp) {
  const auto dead_end = ElementsAre(::testing::Not(HasSubstr("boot")));
  const XenFacts without_pmu{"watchdog", Xenoprof::kLacksThisCpu};
  EXPECT_THAT(Lines(XenoprofObstacles(Dom0("off"), without_pmu)), dead_end);
  EXPECT_THAT(Lines(VpmuObstacles(Dom0("off"), without_pmu)), dead_end);
  EXPECT_THAT(Lines(VpmuObstacles(Dom0("off"), {"vpmu=on", Xenoprof::kNotBuilt})), dead_end);
  const XenFacts zen{"", Xenoprof::kNotBuilt, true};
  EXPECT_THAT(Lines(XenoprofObstacles(Dom0("off", "x86-64/generic"), zen)),
              ElementsAre("xenoprof does not support this processor"));
}

}  // namespace
}  // namespace op
