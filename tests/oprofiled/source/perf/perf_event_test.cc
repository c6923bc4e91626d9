// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/perf_event.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <gmock/gmock.h>

#include "oprofiled/source/perf/counters.h"
#include "oprofiled/source/perf/cpus.h"
#include "oprofiled/source/perf/health.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::ErrorOf;
using ::testing::HasSubstr;
using ::testing::Optional;
using testing::ScratchDir;

const Event kHardware{
    .kind = Event::Kind::kHardware, .name = "E", .count = 5000, .perf = {PERF_TYPE_RAW, 0x4d1}};

// For want of privilege, in a container, or in a kernel without it.
bool HasNoPerf() {
  perf_event_attr clock{.type = PERF_TYPE_SOFTWARE, .size = sizeof clock};
  return !UniqueFd(static_cast<int>(::syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0)));
}

TEST(PerfEvent, SamplingCarriesEveryPartOfAnEvent) {
  Event event = kHardware;
  event.kernel = false;
  event.perf = {PERF_TYPE_RAW, 0x1c6, 0x11, 2};

  const perf_event_attr attributes = PerfEvent::Sampling(event, 1000);

  EXPECT_EQ(
      std::tuple(attributes.type, attributes.config, attributes.config1, attributes.sample_period),
      std::tuple(PERF_TYPE_RAW, 0x1c6, 0x11, 5000));
  EXPECT_TRUE(attributes.precise_ip == 2 && attributes.exclude_kernel && !attributes.exclude_user);
  EXPECT_FALSE(attributes.pinned || attributes.exclusive || attributes.exclude_guest);
  // The kernel refuses a precise event that takes no samples.
  EXPECT_TRUE(PerfEvent::Counting(event).precise_ip == 0);
}

TEST(PerfEvent, AnEventThatCannotOpenIsNamedWithARemedy) {
  Event event = kHardware;
  event.kernel = false;
  event.perf = {.type = 0x7fffffff, .precise_ip = 2};  // no PMU has this type
  const std::string error =
      ErrorOf([&] { PerfEvent(PerfEvent::Sampling(event, 0), "E", {}, 0, std::nullopt); });
  if (HasNoPerf()) GTEST_SKIP() << "needs the right to open perf events";
  EXPECT_THAT(error, AllOf(HasSubstr("cannot open E"), HasSubstr("without pebs")));
}

TEST(PerfEvent, TroubleIsToldFromTheTotals) {
  EXPECT_EQ(TroubleWith(kHardware, {.count = 9, .enabled = 1000, .running = 995}), "");
  EXPECT_EQ(TroubleWith(kHardware, {}), "");
  EXPECT_THAT(TroubleWith(kHardware, {.count = 9, .enabled = 1000, .running = 750}),
              HasSubstr("E was multiplexed: it had a counter for 75.0% of the time"));
  EXPECT_THAT(TroubleWith(kHardware, {.enabled = 1000}),
              AllOf(HasSubstr("E never got a counter"), HasSubstr("nmi_watchdog")));
  EXPECT_THAT(TroubleWith(kHardware, {.enabled = 1000, .running = 1000}),
              HasSubstr("E never counted"));
}

TEST(PerfEvent, AsksForNoKernelStackWhereItSeesNoKernel) {
  Event event = kHardware;
  event.kernel = false;
  EXPECT_EQ(PerfEvent::Sampling(event, 0).exclude_callchain_kernel, 1U);
  EXPECT_EQ(PerfEvent::Sampling(kHardware, 0).exclude_callchain_kernel, 0U);
}

TEST(EventHealth, AddsUpTheTimeForWhichAnEventWasThrottled) {
  EventHealth health({{0, kHardware}});
  health.NoteThrottle(0, 7, 1'000'000);
  health.NoteThrottle(0, 8, 1'500'000);
  EXPECT_EQ(health.NoteUnthrottle(0, 7, 3'600'000).count(), 2);
  EXPECT_EQ(health.NoteUnthrottle(0, 8, 2'000'000).count(), 1);
  EXPECT_EQ(health.NoteUnthrottle(0, 9, 9'000'000).count(), 0);
  EXPECT_THAT(health.Warnings(), ElementsAre(HasSubstr("2 times, for 0.003 s")));
}

TEST(CpuList, TakesRangesAndRefusesNonsense) {
  EXPECT_THAT(ParseCpuList("4,0-2,1\n"), Optional(ElementsAre(0, 1, 2, 4)));
  for (const char* text : {"3-1", "1-", "-1", "a", "1-2-3", "0-99999999"}) {
    EXPECT_EQ(ParseCpuList(text), std::nullopt) << text;
  }
}

void AddPmu(const ScratchDir& devices, const std::string& name, const char* type,
            const char* cpus) {
  devices.Write(name + "/type", type);
  devices.Write(name + "/cpus", cpus);
}

std::pair<std::uint32_t, std::uint64_t> Directed(const ScratchDir& devices, std::uint32_t type,
                                                 std::uint64_t config, std::uint32_t cpu) {
  perf_event_attr attributes = PerfEvent::Counting({.perf = {type, config}});
  CoreKinds(devices.path()).Direct(attributes, cpu);
  return {attributes.type, attributes.config};
}

TEST(CoreKinds, AnEventNamesThePmuOfItsKindOfCore) {
  const ScratchDir devices;
  AddPmu(devices, "cpu_core", "4\n", "0-3\n");
  devices.Write("uncore_imc/type", "12\n");
  devices.Write("uncore_imc/cpumask", "0\n");
  EXPECT_FALSE(CoreKinds(devices.path()).is_hybrid());
  AddPmu(devices, "cpu_atom", "10\n", "4-7\n");

  using ::testing::Pair;
  EXPECT_THAT(Directed(devices, PERF_TYPE_RAW, 0x3c, 3), Pair(4, 0x3c));
  EXPECT_THAT(Directed(devices, PERF_TYPE_RAW, 0x3c, 4), Pair(10, 0x3c));
  EXPECT_THAT(Directed(devices, PERF_TYPE_HARDWARE, 1, 7), Pair(PERF_TYPE_HARDWARE, 0xa00000001));
  EXPECT_THAT(Directed(devices, PERF_TYPE_SOFTWARE, 2, 7), Pair(PERF_TYPE_SOFTWARE, 2));
}

TEST(CoreKinds, ArmFindsThePmuOfAGenericEventItself) {
  const ScratchDir devices;
  AddPmu(devices, "armv8_cortex_a53", "8\n", "0-3\n");
  AddPmu(devices, "armv8_cortex_a72", "9\n", "4-5\n");

  EXPECT_THAT(Directed(devices, PERF_TYPE_RAW, 0x11, 5), ::testing::Pair(9, 0x11));
  EXPECT_THAT(Directed(devices, PERF_TYPE_HARDWARE, 0, 5), ::testing::Pair(PERF_TYPE_HARDWARE, 0));
}

// Page faults pose as the hardware event, so that the kernel really counts on each CPU.
TEST(PerfCounters, AThreadOnAHybridProcessorIsCountedOnEveryKindOfCore) {
  const ScratchDir devices;
  AddPmu(devices, "cpu_core", "4\n", "0\n");
  AddPmu(devices, "cpu_atom", "10\n", "1-255\n");
  Event faults = kHardware;
  faults.kernel = false;
  faults.perf = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS};
  const PerfTarget self{.threads = {static_cast<std::uint32_t>(::syscall(SYS_gettid))}};
  std::optional<PerfCounters> counters;
  const std::string error = ErrorOf([&] {
    counters.emplace(std::vector{faults}, self, std::vector<std::uint32_t>(),
                     CoreKinds(devices.path()));
  });
  if (HasNoPerf()) GTEST_SKIP() << "needs the right to open perf events";
  ASSERT_EQ(error, "no error");
  cpu_set_t allowed;
  ASSERT_EQ(::sched_getaffinity(0, sizeof allowed, &allowed), 0);

  counters->Start();
  std::uint64_t expected = 0;
  for (const std::uint32_t cpu : OnlineCpus()) {
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    if (::sched_setaffinity(0, sizeof one, &one) != 0) continue;
    for (int i = 0; i < 2000; ++i, ++expected) {
      void* const page = ::mmap(nullptr, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      *static_cast<volatile char*>(page) = 1;
      ::munmap(page, 1);
    }
  }
  ::sched_setaffinity(0, sizeof allowed, &allowed);

  const PerfReading reading = counters->Read().at(0).reading;
  EXPECT_GE(reading.count, expected);
  EXPECT_LT(reading.count, expected + 1000);
  EXPECT_GT(reading.share(), 0.9);
}

}  // namespace
}  // namespace op
