// SPDX-License-Identifier: GPL-2.0-or-later
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "libop/base/text.h"
#include "oprofiled/ocount/kvm_meter.h"
#include "oprofiled/ocount/xen_meter.h"
#include "tests/support/fake_proc.h"
#include "tests/support/fake_xen.h"

namespace op {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::FakeXen;
using ::testing::HasSubstr;

void Ignore(const std::string& /*line*/) {}

// Hands over what it was given to replay.
class ReplaySource final : public XenCounterSource {
 public:
  std::string_view name() const override { return "replay"; }
  void Start(SampleSink& sink) override { sink_ = &sink; }
  void Stop() override {}
  void Drain(SampleSink& /*sink*/, Drained /*how*/) override {}
  void Pause(SampleSink& /*sink*/) override {}
  void Resume(const Pace& /*pace*/, SampleSink& /*sink*/) override {}

  SampleSink& sink() const { return *sink_; }
  void Add(DomainId domain, const std::vector<int>& samples, Mode mode = Mode::kUser) const {
    for (std::uint32_t event = 0; event < samples.size(); ++event) {
      for (int index = 0; index < samples[event]; ++index) {
        sink_->OnSample({.event = event, .mode = mode, .domain = domain});
      }
    }
  }

 private:
  SampleSink* sink_ = nullptr;
};

class XenCounts : public ::testing::Test {
 protected:
  // With periods that stay as they are given, on a host with two CPUs.
  void Open(const std::vector<std::string>& specs, XenCounters route = XenCounters::kXenoprof) {
    events_ = catalog_.Resolve(specs, 0, Ignore);
    auto source = std::make_unique<ReplaySource>();
    source_ = source.get();
    xen_.guests = {{1, {.name = "web"}}, {2, {.name = "=db"}}};
    counters_.emplace(xen_, std::move(source),
                      DomainCounters::Config{events_, route, true, 2, 2000});
    counters_->Start(now_);
    for (const std::uint32_t id : {1U, 2U}) source_->sink().OnGuest({.id = id, .uuid = "first"});
  }
  // For two seconds, of which each guest ran for one.
  std::vector<DomainUsage> Take() {
    counters_->Close(now_ += 2s);
    std::vector<DomainUsage> domains;
    for (const auto& [id, guest] : xen_.guests) {
      domains.push_back(
          {id, guest.name, 1, std::nano::den, {}, counters_->Of(id, "first", std::nano::den)});
    }
    counters_->Clear();
    return domains;
  }
  Figure FirstCount() { return Take().at(0).counts.at(0).value_or(Figure()); }
  std::string Table(TableFormat format) {
    std::vector<std::string> labels(events_.size());
    std::ranges::transform(events_, labels.begin(), &Event::name);
    return DomainReport(format, labels, events_, catalog_)
        .Table(Take(), std::chrono::system_clock::time_point(1000s), 2s);
  }

  const EventCatalog catalog_ = EventCatalog::ForCpuType("i386/skylake");
  const std::vector<std::string> four_rates_ = {"cycles:2000000", "instructions:500000",
                                                "l3-hits:10000", "l3-misses:3000"};
  std::vector<Event> events_;
  FakeXen xen_;
  ReplaySource* source_ = nullptr;
  DomainCounters::Clock::time_point now_;
  std::optional<DomainCounters> counters_;
};

TEST_F(XenCounts, AreSamplesTimesEachEventsOwnPeriodAndHalfOneThatIsLeft) {
  Open(four_rates_);
  source_->Add(DomainId::Guest(1), {300, 1600, 900, 100});
  source_->Add(DomainId::Guest(1), {100, 900, 0, 0}, Mode::kHypervisor);
  source_->Add(kUnlistedGuest, {7, 7, 7, 7});

  const std::string csv = Table(TableFormat::kCsv);

  EXPECT_THAT(
      SplitLines(csv),
      ElementsAre(::testing::StartsWith("time,seconds,domain,name,vcpus,running,waiting,"
                                        "waiting_estimated,waiting_error,ipc,l3_miss_ratio,cycles,"
                                        "cycles_estimated,cycles_error,cycles_coverage,instr"),
                  ::testing::MatchesRegex("1000.000,2.000,1,web,1,1.000,,,,1.5609,0.0324,"
                                          "801000000,true,787[0-9]{5},1.0000,1250250000,true,.*,"
                                          "9005000,true,.*,301500,true,.*"),
                  ::testing::StartsWith("1000.000,2.000,2,'=db,1,1.000,,,,,,0,true,")));
}

TEST_F(XenCounts, AreMarkedAsEstimatesInTextAndStartAfreshEachInterval) {
  Open(four_rates_);
  source_->Add(DomainId::Guest(1), {9, 9, 9, 9});
  Take();
  source_->Add(DomainId::Guest(1), {400, 2500, 900, 100});
  const std::string text = Table(TableFormat::kText);
  for (const char* const part : {"~800,000,000 +-9.8%", "~1.56", "~3.2%", "100.0%", "~0 +36,056"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
}

TEST_F(XenCounts, MakeUpForLostSamplesAndGapsWithinTheirError) {
  Open({"cycles:1000000"});
  source_->Add(DomainId::Guest(1), {1});
  Take();
  source_->Add(DomainId::Guest(1), {600});
  source_->sink().OnLoss({"buffer-overflow", {200, 200}, DomainId::Guest(1)});
  const Figure with_losses = FirstCount();
  EXPECT_EQ(std::tie(with_losses.value, with_losses.coverage), std::tuple(800'000'000U, 0.75));
  EXPECT_GT(with_losses.error, 200'000'000U);

  source_->Add(DomainId::Guest(1), {600});
  source_->sink().OnGap(500ms);
  const Figure with_gap = FirstCount();
  EXPECT_EQ(with_gap.value, 800'000'000U);
  EXPECT_GT(with_gap.error, 200'000'000U);
}

TEST_F(XenCounts, MakeRatiosOnlyOfEventsThatCountTheSameModes) {
  Open({"cycles:2000000:0:0:1", "INST_RETIRED:500000", "mem_load_retired:10000:l3_hit",
        "l3-misses:10000"});
  source_->Add(DomainId::Guest(1), {10, 10, 31, 10});
  source_->Add(DomainId::Guest(1), {10}, Mode::kKernel);
  EXPECT_THAT(Table(TableFormat::kJson),
              HasSubstr(R"("ipc":null,"l3_miss_ratio":0.2500,"cycles":21000000,)"));
}

TEST_F(XenCounts, AreNotMeasuredForAGuestThatTheSourceCannotSee) {
  Open({"cycles"});
  source_->sink().OnIncident({"guest-not-sampled", DomainId::Guest(2)});
  Take();
  const std::vector<DomainUsage> domains = Take();
  EXPECT_TRUE(domains.at(0).counts.at(0).has_value());
  EXPECT_FALSE(domains.at(1).counts.at(0).has_value());
}

TEST_F(XenCounts, UnderVpmuLeaveXenOutAndCoverWhatTheirCyclesShowAtTheRealClockRate) {
  Open({"instructions:1000000", "cycles:1000000"}, XenCounters::kVpmu);
  for (const auto& [real_mhz, coverage] : {std::pair(0.0, 0.75), std::pair(3000.0, 0.5)}) {
    xen_.real_mhz = real_mhz;
    source_->Add(DomainId::Guest(1), {900, 1500});
    source_->Add(DomainId::Guest(1), {10, 100}, Mode::kHypervisor);
    const Figure instructions = FirstCount();
    EXPECT_EQ(instructions.coverage, coverage);
    EXPECT_GT(instructions.value + instructions.error.value_or(0), 900e6 / coverage);
  }

  Open({"instructions:1000000"}, XenCounters::kVpmu);
  EXPECT_THAT(Table(TableFormat::kText), HasSubstr("unknown"));
}

TEST_F(XenCounts, KeepAGuestThatEndedApartFromTheNextWithItsId) {
  Open({"cycles:100000"});
  source_->Add(DomainId::Guest(1), {5});
  source_->sink().OnGuestGone(DomainId::Guest(1));
  source_->sink().OnGuest({.id = 1, .uuid = "next"});
  source_->Add(DomainId::Guest(1), {2});
  counters_->Close(now_ + 1s);
  EXPECT_EQ(counters_->Of(1, "first", 0).at(0).value_or(Figure()).value, 550000U);
  EXPECT_EQ(counters_->Of(1, "next", 0).at(0).value_or(Figure()).value, 250000U);
}

TEST(XenMeter, KeepsTheRowOfAGuestThatEndedForThatInterval) {
  auto owned = std::make_unique<FakeXen>();
  FakeXen& xen = *owned;
  xen.guests = {{1, {.name = "web"}}};
  XenMeter meter(std::move(owned), {ParseGuestList("all", "")}, nullptr, Ignore);
  meter.Take();
  xen.Run(1, 0, 2s);
  std::this_thread::sleep_for(meter.Step());
  meter.Step();
  xen.guests[1] = {.name = "next", .uuid = std::byte{1}};

  const std::vector<DomainUsage> domains = meter.Take();

  ASSERT_EQ(domains.size(), 2U);
  EXPECT_EQ(std::tie(domains[0].name, domains[0].running), std::tuple("web", 2'000'000'000U));
  EXPECT_EQ(std::tie(domains[1].name, domains[1].running), std::tuple("next", 0U));
  EXPECT_EQ(meter.Take().size(), 1U);
}

// A thousand polls in ten seconds, which find `states` in turn.
Figure Waiting(const std::vector<std::pair<std::uint32_t, std::uint32_t>>& states,
               std::chrono::nanoseconds running) {
  WaitingEstimate estimate;
  for (std::size_t poll = 0; poll < 1000; ++poll) {
    estimate.Add(10ms, states[poll % states.size()].first, states[poll % states.size()].second);
  }
  return estimate.Result(static_cast<std::uint64_t>(running.count()));
}

TEST(WaitingEstimate, OfAGuestThatNeverSleepsIsAllThatItDidNotRun) {
  const Figure figure = Waiting({{1, 1}, {1, 0}, {1, 0}}, 4s);
  EXPECT_EQ(figure.value, 6'000'000'000U);
  EXPECT_EQ(figure.error, 30'000'000U);
  EXPECT_TRUE(figure.is_estimate);
}

TEST(WaitingEstimate, IsNotMisledByPollsThatDisplaceTheGuest) {
  EXPECT_EQ(Waiting({{1, 1}}, 9900ms).value, 100'000'000U);
}

TEST(WaitingEstimate, OfAGuestThatIsNeverFoundWaitingIsNone) {
  EXPECT_EQ(Waiting({{1, 0}, {0, 0}}, 4800ms).value, 0U);
}

TEST(WaitingEstimate, HasTheErrorOfItsPolls) {
  const Figure figure = Waiting({{1, 1}, {1, 0}, {0, 0}, {0, 0}}, 2500ms);
  EXPECT_EQ(figure.value, 2'500'000'000U);
  EXPECT_NEAR(static_cast<double>(figure.error.value_or(0)),
              1.96 * std::sqrt(0.25 * 0.75 / 1000) * 1e10, 1);
}

TEST(KvmMeter, AddsUpTheVcpusAloneAndKeepsWhatAGuestHadBeforeItEnded) {
  const testing::FakeProc proc;
  proc.AddProcess(10, {"qemu", "-name", "web"}, 2, {});
  proc.SetThread(10, 10, {.running = 50});
  proc.SetThread(10, 11, {.guest_ticks = 1, .running = 1000, .waiting = 100});
  proc.SetThread(10, 12, {.guest_ticks = 1, .running = 2000, .waiting = 200});
  KvmMeter meter(ParseGuestList("all", ""), {}, Ignore, proc.path());
  const auto take = [&] {
    std::vector<std::string> rows;
    for (const DomainUsage& domain : meter.Take()) {
      rows.push_back(fmt::format("{} {} {} {}", domain.name, domain.vcpus, domain.running,
                                 domain.waiting.value_or(Figure()).value));
    }
    return rows;
  };
  const auto look = [&] {
    std::this_thread::sleep_for(meter.Step());
    meter.Step();
  };

  proc.SetThread(10, 10, {.running = 90000, .waiting = 90000});
  proc.SetThread(10, 11, {.guest_ticks = 1, .running = 1300, .waiting = 110});
  proc.SetThread(10, 12, {.guest_ticks = 1, .running = 2400, .waiting = 250});
  EXPECT_THAT(take(), ElementsAre("web 2 700 60"));

  proc.SetThread(10, 11, {.guest_ticks = 1, .running = 1305, .waiting = 110});
  look();
  proc.End(10);
  proc.AddProcess(20, {"qemu", "-name", "db"}, 1, {.guest_ticks = 1});
  look();
  EXPECT_THAT(take(), ElementsAre("web 2 5 0", "db 1 0 0"));
  EXPECT_THAT(take(), ElementsAre("db 1 0 0"));
}

}  // namespace
}  // namespace op
