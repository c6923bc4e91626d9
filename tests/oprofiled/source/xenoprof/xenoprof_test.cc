// SPDX-License-Identifier: GPL-2.0-or-later

#include <sys/timerfd.h>

#include <thread>

#include <gmock/gmock.h>

#include "libop/events/catalog.h"
#include "oprofiled/record/plan.h"
#include "oprofiled/record/recorder.h"
#include "oprofiled/source/xenoprof/counter.h"
#include "oprofiled/source/xenoprof/xenoprof_source.h"
#include "tests/support/fake_xen.h"
#include "tests/support/guest_sink.h"
#include "tests/support/opreport.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::Contains;
using testing::ErrorOf;
using ::testing::HasSubstr;
using xenoprof::Counter;
using xenoprof::Op;

// The counters of a Skylake, which the emulator lacks, behind xenoprof's states.
class FakeXenoprof final : public testing::FakeXen {
 public:
  enum class State { kIdle, kInitialised, kReserved, kReady, kProfiling };

  int CallXenoprof(int operation, std::span<std::byte> argument) override {
    const auto op = static_cast<Op>(operation);
    if (op == failing) return EBUSY;
    if (op == Op::kInit) {
      EXPECT_LE(state, State::kInitialised) << "this would break xenoprof until a reboot";
      Store(argument, 0, xenoprof::Init{4, 1, {"i386/arch_perfmon"}});
      state = State::kInitialised;
    } else if (op == Op::kGetBuffer) {
      if (std::exchange(has_shared_rings, true)) return EBUSY;
      Store(argument, 0, xenoprof::Rings{0, 1, kGuestPageSize, 0});
    } else if (op == Op::kSetPassive) {
      const auto domain = Load<std::uint16_t>(argument, 0);
      Store(argument, 0, xenoprof::Passive{domain, 0, 1, kGuestPageSize, domain * kGuestPageSize});
    } else if (op == Op::kCounter) {
      counters[Load<Counter>(argument, 0).index] = Load<Counter>(argument, 0);
    }
    if (op == Op::kSetBacktrace) backtrace_depth = Load<std::uint64_t>(argument, 0);
    if (op == Op::kSetActive) listed.insert(Load<std::uint16_t>(argument, 0));
    if (op == Op::kDisableVirq && listed.erase(0) != 0) has_shared_rings = false;
    if (op == Op::kResetActiveList) listed.clear();
    return Step(op);
  }
  int MapOwnFrames(std::uint64_t first, std::size_t /*count*/,
                   std::span<std::byte>& mapping) override {
    mapping = RingOf(first);
    ++mappings;
    return 0;
  }
  void Unmap(std::span<std::byte> /*mapping*/) override { --mappings; }

  void Overflow(std::uint32_t domain, const xenoprof::Entry& entry, unsigned times) {
    const std::span<std::byte> ring = RingOf(domain);
    auto header = Load<xenoprof::RingHeader>(ring, 0);
    for (; times != 0; --times) {
      if ((header.head + 1) % kSize == header.tail) {
        ++header.lost_samples;
        continue;
      }
      Store(ring, sizeof header + header.head * sizeof entry, entry);
      header.head = (header.head + 1) % kSize;
    }
    Store(ring, 0, header);
  }

  State state = State::kIdle;
  std::optional<Op> failing;
  std::map<std::uint32_t, Counter> counters;
  int mappings = 0;
  std::uint64_t backtrace_depth = 0;
  std::set<std::uint32_t> listed;
  bool has_shared_rings = false;

 private:
  static constexpr std::uint32_t kSize =
      (kGuestPageSize - sizeof(xenoprof::RingHeader)) / sizeof(xenoprof::Entry);

  int Step(Op op) {
    const auto move = [&](bool allowed, State next) {
      if (allowed) state = next;
      return allowed ? 0 : EPERM;
    };
    if (op == Op::kReserveCounters) return move(state == State::kInitialised, State::kReserved);
    if (op == Op::kSetupEvents) return move(state == State::kReserved, State::kReady);
    if (op == Op::kStart) return move(state == State::kReady, State::kProfiling);
    if (op == Op::kStop) return move(state == State::kProfiling, State::kReady);
    if (op == Op::kShutdown) return move(state == State::kInitialised, State::kIdle);
    if (op != Op::kReleaseCounters) return 0;
    return move(state == State::kReserved || state == State::kReady, State::kInitialised);
  }
  std::span<std::byte> RingOf(std::uint64_t domain) {
    const auto ring = std::as_writable_bytes(std::span(rings_[domain]));
    Store(ring, offsetof(xenoprof::RingHeader, size), kSize);
    return ring;
  }

  std::map<std::uint64_t, GuestPage> rings_;
};

void Ignore(const std::string& /*notice*/) {}

std::vector<Event> OnSkylake(const std::vector<std::string>& specs) {
  return EventCatalog::ForCpuType("i386/skylake").Resolve(specs, 0, Ignore);
}

class Xenoprof : public ::testing::Test {
 protected:
  Xenoprof() { xen_.guests[2] = {.name = "web"}; }

  std::unique_ptr<XenoprofSource> Open(const std::vector<Event>& events, std::uint32_t depth = 0) {
    XenoprofConfig config{
        .callgraph_depth = depth, .guests = ParseGuestList("all", ""), .claim_folder = dir_.path()};
    for (std::uint32_t index = 0; index < events.size(); ++index)
      config.events[index] = events[index];
    return std::make_unique<XenoprofSource>(
        owned_, OwnRings::ThroughPrivcmd(owned_, {config.events}), nullptr, config,
        [this](const std::string& line) { notices_.push_back(line); });
  }
  std::string FailureOfATrial() {
    return ErrorOf([&] {
      if (!Delivers(*Open(OnSkylake({"cycles"})))) throw Error("no interrupts");
    });
  }

  testing::ScratchDir dir_;
  std::shared_ptr<FakeXenoprof> owned_ = std::make_shared<FakeXenoprof>();
  FakeXenoprof& xen_ = *owned_;
  std::vector<std::string> notices_;
};

TEST_F(Xenoprof, CountsCyclesInstructionsAndL3HitsAndMissesForEachDomain) {
  const std::vector<Event> events =
      OnSkylake({"cycles:1000000", "instructions:2000000", "l3-hits:30000", "l3-misses:40000"});
  const Machine machine{.is_dom0 = true, .xen_cpu_type = "i386/skylake"};
  const Recording recording{
      .session_dir = dir_.path(),
      .plan = ChooseSources(machine, {events, true, true, {}, {XenCounters::kXenoprof}}),
      .kernel = {.no_vmlinux = true},
      .xen_image =
          dir_.Write("map", "ffff82d040200000 T _stext\nffff82d040300000 T _etext\n").string()};
  Sources sources;
  sources.push_back(Open(events));
  Recorder recorder(recording, machine, std::move(sources), Ignore);
  recorder.Start();

  const std::vector<std::array<std::uint32_t, 3>> setups = {
      {0x3c, 0x00, 1000000}, {0xc0, 0x00, 2000000}, {0xd1, 0x04, 30000}, {0xd1, 0x20, 40000}};
  for (std::uint8_t index = 0; index < 4; ++index) {
    const auto [code, mask, count] = setups[index];
    const auto counter = static_cast<std::uint8_t>(events[index].counter);
    EXPECT_EQ(xen_.counters.at(counter), (Counter{counter, count, 1, code, 0, 1, 1, mask}));
    xen_.Overflow(2, {0x400000, 0, counter}, 80u >> index);
  }
  // One address in each mode, in the guest and in dom0.
  const auto cycles = static_cast<std::uint8_t>(events[0].counter);
  for (const std::uint32_t domain : {0u, 2u}) {
    for (std::uint8_t mode = 0; mode < 3; ++mode)
      xen_.Overflow(domain, {0xffff82d040200010, mode, cycles}, 1);
    xen_.Overflow(domain, {0x10, 2, cycles}, 3);
  }
  recorder.Stop();

  const testing::ReportRows expected = {
      {"domain2-apps", {81, 40, 20, 10}}, {"domain2-kernel", {1, 0, 0, 0}},
      {"domain2-xen", {1, 0, 0, 0}},      {"domain2-xen-unknown", {3, 0, 0, 0}},
      {"domain0-apps", {1, 0, 0, 0}},     {"no-vmlinux", {1, 0, 0, 0}},
      {"xen-syms", {1, 0, 0, 0}},         {"xen-unknown", {3, 0, 0, 0}}};
  EXPECT_EQ(testing::RunOpreport(dir_.path()), expected);
  EXPECT_EQ(xen_.state, FakeXenoprof::State::kIdle);
  EXPECT_EQ(xen_.mappings, 0);
}

TEST_F(Xenoprof, CountsOnlyTheLossesOfItsOwnTime) {
  const std::unique_ptr<XenoprofSource> source = Open(OnSkylake({"cycles"}));
  testing::GuestSink sink;
  for (int run = 0; run < 2; ++run) {
    source->Start(sink);
    xen_.Overflow(2, {}, 300);
    source->Stop();
    source->Drain(sink, SampleSource::Drained::kRoutinely);
  }
  std::uint64_t lost = 0;
  for (const Loss& loss : sink.losses) lost += loss.amount.samples;
  EXPECT_GT(lost, 0u);
  EXPECT_EQ(sink.samples.size() + lost, 600u);
}

TEST_F(Xenoprof, NamesTheGuestsPastXensLimit) {
  for (std::uint32_t id = 3; id <= 27; ++id) xen_.guests[id] = {.name = "g"};
  const std::unique_ptr<XenoprofSource> source = Open(OnSkylake({"cycles"}));
  testing::GuestSink sink;
  source->Start(sink);
  EXPECT_EQ(xen_.mappings, 26);
  EXPECT_THAT(source->Warnings(),
              Contains("Passive domain 27 (g) gave no sample: xenoprof takes only 25 guests."));
  EXPECT_THAT(notices_, ::testing::ElementsAre(HasSubstr("domain 27 (g) is not sampled")));
  EXPECT_THAT(source->Status(), Contains("Passive domain 27 (g): xenoprof takes only 25 guests"));
}

TEST_F(Xenoprof, TakesANewGuestOnceItHasVcpusAndReportsTheGapAndItsCause) {
  const std::unique_ptr<XenoprofSource> source = Open(OnSkylake({"cycles"}));
  testing::GuestSink sink;
  const auto next_check = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    source->Drain(sink, SampleSource::Drained::kRoutinely);
  };
  source->Start(sink);
  xen_.guests[3] = {.name = "in-its-boot-loader", .vcpus = {}};
  next_check();
  EXPECT_EQ(sink.guests.size(), 1u);
  EXPECT_EQ(sink.gaps.count(), 0);

  xen_.guests[3].vcpus.resize(1);
  xen_.failing = Op::kReserveCounters;
  next_check();
  EXPECT_THAT(source->Status(), Contains(HasSubstr("could not be started again")));
  xen_.failing.reset();
  next_check();
  EXPECT_EQ(xen_.mappings, 3);
  EXPECT_GE(sink.gaps.count(), 250);
  EXPECT_THAT(source->Warnings(), ::testing::Not(Contains(HasSubstr("started again"))));
}

TEST_F(Xenoprof, ReadsItsRingsMoreOftenOnceTheyOverflow) {
  const std::unique_ptr<XenoprofSource> source = Open(OnSkylake({"cycles:100000"}));
  const auto interval = [&] {
    itimerspec setting{};
    ::timerfd_gettime(source->WakeupDescriptors().front(), &setting);
    return setting.it_interval.tv_nsec;
  };
  testing::GuestSink sink;
  source->Start(sink);
  EXPECT_EQ(interval(), 10'000'000);
  for (int round = 0; round < 5; ++round) {
    xen_.Overflow(2, {}, 300);
    source->Drain(sink, SampleSource::Drained::kRoutinely);
  }
  EXPECT_EQ(interval(), 2'000'000);
}

TEST_F(Xenoprof, LeavesXenIdleAfterACrashAndAfterAFailureAtAnyStep) {
  xen_.state = FakeXenoprof::State::kProfiling;
  EXPECT_EQ(FailureOfATrial(), "no interrupts");
  for (const Op op : {Op::kInit, Op::kGetBuffer, Op::kReserveCounters, Op::kCounter,
                      Op::kSetupEvents, Op::kEnableVirq, Op::kStart}) {
    xen_.failing = op;
    EXPECT_THAT(FailureOfATrial(), HasSubstr("refused operation"));
    EXPECT_EQ(xen_.state, FakeXenoprof::State::kIdle);
    EXPECT_EQ(xen_.mappings, 0);
  }
  xen_.failing.reset();
  EXPECT_EQ(FailureOfATrial(), "no interrupts");
}

TEST_F(Xenoprof, RecoversFromACrashBetweenTakingTheRingsAndBeingListed) {
  XenClaim(dir_.path(), kXenoprofClaim).SetNote("");
  xen_.state = FakeXenoprof::State::kInitialised;
  xen_.has_shared_rings = true;
  EXPECT_EQ(FailureOfATrial(), "no interrupts");
  EXPECT_FALSE(xen_.has_shared_rings);
}

TEST_F(Xenoprof, WaitsForTheEndOfABacktrace) {
  const std::unique_ptr<XenoprofSource> source = Open(OnSkylake({"cycles"}), 5);
  struct : testing::GuestSink {
    void OnSample(const Sample& sample) override {
      stacks.push_back({sample.address});
      for (const CallFrame& caller : sample.callers) stacks.back().push_back(caller.address);
    }
    std::vector<std::vector<std::uint64_t>> stacks;
  } sink;
  const auto write_and_drain = [&](const std::vector<std::uint64_t>& addresses, std::uint8_t mode) {
    for (const std::uint64_t address : addresses) xen_.Overflow(2, {address, mode, 0}, 1);
    source->Drain(sink, SampleSource::Drained::kRoutinely);
  };
  source->Start(sink);
  EXPECT_EQ(xen_.backtrace_depth, 5u);
  write_and_drain({xenoprof::kEscape, 1, 2, 3, xenoprof::kEscape, 4, 5}, 0);
  EXPECT_EQ(sink.stacks.size(), 1u);
  write_and_drain({6, xenoprof::kEscape}, 0);
  constexpr std::uint64_t kLinux = 0xffffffff81000000;
  write_and_drain({kLinux, kLinux + 8}, 1);
  write_and_drain({}, 0);
  EXPECT_EQ(sink.stacks, (decltype(sink.stacks){{1, 2, 3}, {4, 5, 6}, {kLinux}}));
}

TEST_F(Xenoprof, LeavesTheRecorderStoppedIfItCannotStart) {
  Sources sources;
  sources.push_back(Open(OnSkylake({"cycles"})));
  Recorder recorder({.session_dir = dir_.path(), .plan = {{{}}}, .kernel = {.no_vmlinux = true}},
                    {.cpu_type = "timer"}, std::move(sources), Ignore);
  xen_.failing = Op::kStart;
  EXPECT_THAT(ErrorOf([&] { recorder.Start(); }), HasSubstr("refused operation"));
  EXPECT_FALSE(recorder.is_sampling());
  EXPECT_EQ(xen_.state, FakeXenoprof::State::kIdle);
}

TEST_F(Xenoprof, IsNotTouchedByASecondProfiler) {
  const std::unique_ptr<XenoprofSource> source = Open(OnSkylake({"cycles"}));
  testing::GuestSink sink;
  source->Start(sink);
  EXPECT_THAT(FailureOfATrial(), HasSubstr("another profiler"));
  EXPECT_EQ(xen_.state, FakeXenoprof::State::kProfiling);
}

TEST(XenoprofCounter, CarriesModifiersInTheMaskAndNothingElse) {
  // cmask=1, inv
  EXPECT_EQ(XenoprofCounterFor(OnSkylake({"UOPS_ISSUED.STALL_CYCLES"}).front()).unit_mask,
            0x18001u);
  const auto refusal = [](const std::string& spec) {
    return ErrorOf([&] { XenoprofCounterFor(OnSkylake({spec}).front()); });
  };
  EXPECT_THAT(refusal("r40003c"), HasSubstr("control bits"));
  EXPECT_THAT(refusal("cycles:2147483648"), HasSubstr("its count"));
  EXPECT_THAT(refusal("INST_RETIRED.PREC_DIST"), HasSubstr("precise"));
  EXPECT_THAT(refusal("OFFCORE_RESPONSE.DEMAND_DATA_RD.ANY_RESPONSE"), HasSubstr("extra register"));
}

}  // namespace
}  // namespace op
