// SPDX-License-Identifier: GPL-2.0-or-later
#include <gmock/gmock.h>

#include "libop/events/catalog.h"
#include "libop/platform/xen_counters.h"
#include "oprofiled/record/recorder.h"
#include "oprofiled/source/perf/cpus.h"
#include "oprofiled/source/vpmu/vpmu_source.h"
#include "tests/support/fake_xen.h"
#include "tests/support/guest_sink.h"
#include "tests/support/opreport.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using testing::ErrorOf;
using ::testing::HasSubstr;

constexpr std::uint64_t kXenCode = 0xffff82d040200010;
constexpr std::uint64_t kHvmExit = 0xffff82d040200020;
constexpr std::uint8_t kPvUser = PmuTag::kPvFlag | PmuTag::kUserFlag;

void Ignore(const std::string& /*notice*/) {}

class PinnedXen final : public testing::FakeXen {
 public:
  int CountCpus(std::uint32_t& count) override {
    count = cpus;
    return 0;
  }
  int ReadAffinity(std::uint32_t /*domain*/, std::uint32_t vcpu,
                   std::vector<std::uint32_t>& allowed) override {
    allowed = {vcpu + shift};
    if (is_loose) allowed.push_back(vcpu + 1);
    return 0;
  }

  std::uint32_t cpus = static_cast<std::uint32_t>(OnlineCpus().size());
  std::uint32_t shift = 0;
  bool is_loose = false;
};

// The counters of a Skylake, which the emulator lacks, with the BPF program on them.
class FakeCounters final : public SampleSource {
 public:
  FakeCounters(PerfRelay& relay, std::vector<PmuTag>& tags) : relay_(relay), tags_(tags) {}

  std::string_view name() const override { return "fake"; }
  void Start(SampleSink& /*sink*/) override {}
  void Stop() override {}
  void Drain(SampleSink& sink, Drained /*how*/) override {
    for (const PmuTag& tag : std::exchange(tags_, {})) {
      relay_.OnRecord({.pid = 1, .tid = 1}, std::as_bytes(std::span(&tag, 1)), sink);
    }
  }

 private:
  PerfRelay& relay_;
  std::vector<PmuTag>& tags_;
};

class NoTagger final : public PmuTagger {
 public:
  int SetOutput(std::uint32_t /*cpu*/, int /*descriptor*/) override { return ENOSYS; }
  int Tag(int /*counter_descriptor*/, std::uint32_t /*event*/) override { return ENOSYS; }
};

class Vpmu : public ::testing::Test {
 protected:
  Vpmu() { xen_->guests[2] = {.name = "web"}; }

  std::unique_ptr<VpmuSource> Open(const std::vector<std::string>& specs) {
    events_ = EventCatalog::ForCpuType("i386/skylake").Resolve(specs, 0, Ignore);
    VpmuConfig config{.guests = ParseGuestList("all", ""),
                      .hvm_exit_address = kHvmExit,
                      .cpu_mhz = 1000,
                      .claim_folder = dir_.path(),
                      .mode_file = mode_file_};
    for (std::uint32_t index = 0; index < events_.size(); ++index) {
      config.perf.events.push_back({index, events_[index]});
    }
    const auto open_perf = [this](const PerfConfig& perf) {
      for (const auto& [index, event] : perf.events) {
        counters_.push_back(PerfEvent::Sampling(event, 0));
      }
      return std::make_unique<FakeCounters>(*perf.relay, tags_);
    };
    return std::make_unique<VpmuSource>(
        VpmuSource::Parts{std::move(xen_), std::make_unique<NoTagger>(), open_perf}, config,
        Ignore);
  }
  void Overflow(const PmuTag& tag, std::size_t times = 1) { tags_.insert(tags_.end(), times, tag); }

  testing::ScratchDir dir_;
  fs::path mode_file_ = dir_.Write("pmu_mode", "self\n");
  std::unique_ptr<PinnedXen> xen_ = std::make_unique<PinnedXen>();
  std::vector<Event> events_;
  std::vector<perf_event_attr> counters_;
  std::vector<PmuTag> tags_;
};

TEST_F(Vpmu, CountsCyclesInstructionsAndL3HitsAndMissesForEachDomain) {
  Sources sources;
  sources.push_back(
      Open({"cycles:1000000", "instructions:2000000", "l3-hits:30000", "l3-misses:40000::0:1"}));
  const Machine machine{.is_dom0 = true, .xen_cpu_type = "i386/skylake"};
  const Recording recording{
      .session_dir = dir_.path(),
      .plan = ChooseSources(machine, {events_, true, true, {}, {XenCounters::kVpmu}}),
      .kernel = {.no_vmlinux = true},
      .xen_image =
          dir_.Write("map", "ffff82d040200000 T _stext\nffff82d040300000 T _etext\n").string()};
  Recorder recorder(recording, machine, std::move(sources), Ignore);
  recorder.Start();

  const std::vector<std::array<std::uint32_t, 2>> setups = {
      {0x003c, 1000000}, {0x00c0, 2000000}, {0x04d1, 30000}, {0x20d1, 40000}};
  for (std::uint32_t index = 0; index < 4; ++index) {
    const perf_event_attr& counter = counters_.at(index);
    EXPECT_EQ(counter.type, PERF_TYPE_RAW);
    EXPECT_EQ(counter.config, setups[index][0]);
    EXPECT_EQ(counter.sample_period, setups[index][1]);
    EXPECT_FALSE(counter.exclude_kernel || counter.exclude_user || counter.exclude_guest ||
                 counter.exclude_host || counter.exclude_hv);
    Overflow({.address = 0x400000, .domain = 2, .flags = kPvUser, .event = index}, 80u >> index);
  }
  // A PV kernel runs in ring 3, and an HVM guest may use Xen's addresses.
  Overflow({.address = kXenCode, .domain = 2, .ring = 3, .flags = PmuTag::kPvFlag});
  Overflow({.address = kXenCode, .domain = 2, .ring = 0});
  Overflow({.address = kXenCode, .domain = 2, .ring = 3});
  Overflow({.address = kXenCode, .domain = PmuTag::kXen, .flags = kPvUser}, 5);
  Overflow({.address = 0xffffffff81000000, .domain = PmuTag::kSelf, .flags = PmuTag::kPvFlag}, 7);
  // Not asked for: the kernel's misses, and another guest.
  Overflow({.domain = 2, .flags = PmuTag::kPvFlag, .event = 3});
  Overflow({.domain = 9});
  Overflow({.address = kHvmExit, .domain = PmuTag::kXen}, 3);
  EXPECT_THAT(recorder.Stop(), Contains(HasSubstr("3 samples fell in PVH or HVM guests")));

  const testing::ReportRows expected = {{"domain2-apps", {81, 40, 20, 10}},
                                        {"domain2-kernel", {2, 0, 0, 0}},
                                        {"no-vmlinux", {7, 0, 0, 0}},
                                        {"xen-syms", {5, 0, 0, 0}}};
  EXPECT_EQ(testing::RunOpreport(dir_.path()), expected);
}

TEST_F(Vpmu, ReportsCoverageAgainstCpuTimeAndAnUnpinnedDom0) {
  PinnedXen& xen = *xen_;
  xen.Run(2, 0, std::chrono::seconds(9));
  const std::unique_ptr<VpmuSource> source = Open({"cycles:10000000"});
  testing::GuestSink sink;
  source->Start(sink);
  xen.Run(2, 0, std::chrono::seconds(2));
  Overflow({.cpu = 1, .domain = 2, .flags = kPvUser}, 150);
  source->Stop();
  source->Drain(sink, SampleSource::Drained::kRoutinely);
  EXPECT_THAT(source->Warnings(),
              ElementsAre("Passive domain 2 (web) gave 150 samples, covering an estimated 75% of "
                          "its 2.0 s on a CPU.",
                          HasSubstr("left its CPU")));
}

TEST_F(Vpmu, RestoresTheModeAlsoAfterACrash) {
  {
    const std::unique_ptr<VpmuSource> source = Open({"cycles"});
    VpmuMode::RestoreAfterCrash(dir_.path(), mode_file_);
    EXPECT_EQ(ReadFile(mode_file_), "all");
  }
  EXPECT_EQ(ReadFile(mode_file_), "self");
  XenClaim(dir_.path(), "vpmu").SetNote("hv");
  VpmuMode::RestoreAfterCrash(dir_.path(), mode_file_);
  EXPECT_EQ(ReadFile(mode_file_), "hv");
}

TEST_F(Vpmu, IsSetUpAnewWithOtherCounts) {
  const std::unique_ptr<VpmuSource> source = Open({"l3-misses:5000"});
  testing::GuestSink sink;
  source->Start(sink);
  Overflow({.domain = 2});
  source->Pause(sink);
  EXPECT_EQ(sink.samples.size(), 1U);
  source->Resume({.counts = {{0, 7000}}}, sink);
  EXPECT_EQ(counters_.back().sample_period, 7000U);
  EXPECT_GT(sink.gaps.count(), 0);
}

TEST_F(Vpmu, NeedsAPinnedVcpuOnEveryCpu) {
  const auto refusal = [&] { return ErrorOf([&] { RequirePinnedDom0(*xen_, OnlineCpus()); }); };
  xen_->shift = 1;
  EXPECT_THAT(refusal(), HasSubstr("smt=0"));
  xen_->is_loose = true;
  EXPECT_THAT(refusal(), HasSubstr("xl vcpu-pin"));
  ++xen_->cpus;
  EXPECT_THAT(refusal(), HasSubstr("dom0_max_vcpus"));
}

TEST_F(Vpmu, RefusesAnEventOfBothThreads) {
  EXPECT_THAT(ErrorOf([&] { Open({"CPU_CLK_UNHALTED.THREAD_P_ANY"}); }), HasSubstr("other thread"));
}

}  // namespace
}  // namespace op
