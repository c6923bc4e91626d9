// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/resource.h>

#include <cerrno>
#include <cstring>
#include <thread>

#include <gmock/gmock.h>

#include "libop/base/priority.h"
#include "oprofiled/source/poll/poll_source.h"
#include "tests/support/fake_xen.h"
#include "tests/support/guest_sink.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::FakeXen;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;

class GuestPolling : public ::testing::Test {
 protected:
  GuestPolling() {
    xen_.guests[3] = {.name = "web", .vcpus = {{.online = true}, {.online = true}}};
    xen_.Run(3, 0, 1h);
    Poll();
  }

  // The weights of the samples of one poll.
  std::vector<std::uint32_t> Poll() {
    std::vector<GuestFinding> findings;
    poller_.Poll(xen_.StateOf(3), now_ += 10ms, findings);
    return Take(findings);
  }
  std::vector<std::uint32_t> Take(const std::vector<GuestFinding>& findings) {
    std::vector<std::uint32_t> weights;
    for (const GuestFinding& finding : findings) {
      if (const auto* seen = std::get_if<OwnedSample>(&finding)) {
        weights.push_back(seen->sample.weight);
        samples_.push_back(seen->sample);
      }
      if (const auto* loss = std::get_if<Loss>(&finding)) lost_ += loss->amount.samples;
    }
    return weights;
  }
  void Block(bool blocked) {
    for (Hypervisor::Vcpu& vcpu : xen_.guests[3].vcpus) vcpu.blocked = blocked;
  }

  FakeXen xen_;
  InspectionTerms terms_{0, false};
  GuestPoller poller_{xen_, {.id = 3}, 0, 1ms, terms_};
  GuestPoller::Clock::time_point now_;
  std::vector<Sample> samples_;
  std::uint64_t lost_ = 0;
};

TEST_F(GuestPolling, NeverDatesTwoObservationsOfAVcpuToTheSameTime) {
  // Xen's account can move in jumps, and polls can come late.
  for (const auto& [waited, ran] :
       {std::pair(0ms, 10ms), {2400ms, 2400ms}, {0ms, 300ms}, {900ms, 100ms}}) {
    now_ += waited;
    xen_.Run(3, 0, ran);
    Poll();
  }
  ASSERT_EQ(samples_.size(), 4U);
  GuestPoller::Clock::time_point end;
  for (const Sample& sample : samples_) {
    EXPECT_GE(sample.span, sample.weight * 1ms);
    EXPECT_GE(sample.time - sample.span, std::exchange(end, sample.time));
  }
  EXPECT_EQ(end, now_);
}

TEST_F(GuestPolling, WeighsByCpuTimeAndCarriesTheRemainder) {
  xen_.Run(3, 0, 7500us);
  xen_.Run(3, 1, 2ms);
  EXPECT_THAT(Poll(), ElementsAre(7, 2));
  xen_.Run(3, 0, 600us);
  EXPECT_THAT(Poll(), ElementsAre(1));
  EXPECT_EQ(lost_, 0u);
}

TEST_F(GuestPolling, GivesAPreemptedVcpuNothing) {
  xen_.Run(3, 1, 10ms);
  EXPECT_THAT(Poll(), ElementsAre(10));
  EXPECT_THAT(Poll(), IsEmpty());
}

TEST_F(GuestPolling, CostsNoCallWhileAGuestIsIdle) {
  Block(true);
  xen_.vcpu_calls = 0;
  xen_.Run(3, 0, 3ms);
  EXPECT_THAT(Poll(), IsEmpty());
  EXPECT_EQ(xen_.vcpu_calls, 0);

  std::vector<GuestFinding> findings;
  poller_.Settle(findings);
  EXPECT_THAT(Take(findings), IsEmpty());
  EXPECT_EQ(lost_, 3u);
  EXPECT_THAT(poller_.ReasonForSilence(), Optional(HasSubstr("idle but for 3 ms")));
}

TEST_F(GuestPolling, DoesNotChargeEarlierWorkToAVcpuThatHasJustBeenWoken) {
  Block(true);
  xen_.Run(3, 0, 4ms);
  Poll();
  Block(false);
  xen_.Run(3, 0, 2ms);
  EXPECT_THAT(Poll(), IsEmpty());
  xen_.Run(3, 0, 1ms);
  EXPECT_THAT(Poll(), ElementsAre(7));
}

TEST_F(GuestPolling, LetsNoObservationStandForMuchUnseenTime) {
  xen_.Run(3, 0, 20s);
  const std::vector<std::uint32_t> weights = Poll();
  ASSERT_THAT(weights, ElementsAre(::testing::Lt(600)));
  EXPECT_EQ(weights[0] + lost_, 20000u);
}

TEST_F(GuestPolling, CountsAndExplainsRegistersThatCannotBeRead) {
  xen_.register_failure = EPERM;
  xen_.Run(3, 0, 9ms);
  EXPECT_THAT(Poll(), IsEmpty());
  EXPECT_EQ(lost_, 9u);
  EXPECT_THAT(poller_.ReasonForSilence(), Optional(HasSubstr("Operation not permitted")));
}

void Ignore(const std::string& /*notice*/) {}

TEST(GuestTracker, RefusesAGuestThatDoesNotExistAndListsThoseThatDo) {
  FakeXen xen;
  xen.guests[3] = {.name = "web"};
  EXPECT_EQ(testing::ErrorOf([&] { GuestTracker(xen, ParseGuestList("web,4", ""), Ignore); }),
            "there is no domain \"4\"; the guests are 3 (web)");
}

TEST(GuestTracker, FollowsANameAcrossARebootAndNoticesAReusedId) {
  FakeXen xen;
  xen.guests = {{3, {"web", std::byte{1}}}, {4, {"db", std::byte{2}}}, {5, {"mail", std::byte{3}}}};
  GuestTracker tracker(xen, ParseGuestList("web,4", ""), Ignore);
  const GuestTracker::Clock::time_point now;
  EXPECT_EQ(tracker.Poll(now).arrived.size(), 2u);

  xen.guests = {
      {4, {"other", std::byte{9}}}, {5, {"mail", std::byte{3}}}, {6, {"web", std::byte{1}}}};
  const GuestTracker::Update update = tracker.Poll(now + 10ms);
  EXPECT_THAT(update.gone, ElementsAre(3, 4));
  ASSERT_EQ(update.arrived.size(), 2u);
  EXPECT_TRUE(update.arrived[0].id_was_reused);
  EXPECT_EQ(update.arrived[1].id, 6u);
  EXPECT_EQ(update.present.size(), 2u);
}

TEST(GuestTracker, TellsAGuestFromAnEarlierOneWithItsIdAndUuid) {
  FakeXen xen;
  xen.guests[3] = {.name = "web"};
  xen.Run(3, 0, 1h);
  GuestTracker tracker(xen, ParseGuestList("all", ""), Ignore);
  const Guest first = tracker.Poll({}).arrived.at(0);
  xen.guests[3] = {.name = "web"};
  const Guest second = tracker.Poll({}).arrived.at(0);
  EXPECT_EQ(std::tie(first.incarnation, first.is_new), std::tuple(0u, false));
  EXPECT_EQ(std::tie(second.incarnation, second.is_new), std::tuple(1u, true));
}

TEST(GuestTracker, TakesALivingGuestWithAnotherUuidForTheSame) {
  FakeXen xen;
  xen.guests[3] = {.name = "web"};
  xen.Run(3, 0, 1h);
  GuestTracker tracker(xen, ParseGuestList("all", ""), Ignore);
  const GuestTracker::Clock::time_point now;
  tracker.Poll(now);
  xen.guests[3].uuid = std::byte{7};
  EXPECT_THAT(tracker.Poll(now + 10ms).gone, IsEmpty());
  // By now, a new guest could have run for as long.
  xen.guests[3].uuid = std::byte{8};
  EXPECT_THAT(tracker.Poll(now + 2h).gone, ElementsAre(3));
}

TEST(GuestTracker, MakesNoGuestOfOneThatXcpNgIsAboutToDestroy) {
  class MarkingXen final : public FakeXen {
   public:
    int ListDomains(std::vector<Domain>& domains) override {
      FakeXen::ListDomains(domains);
      for (Domain& domain : domains) {
        if (is_marking) std::memcpy(domain.uuid.data(), "\xde\xad\xbe\xef\xde\xad\xbe\xef", 8);
      }
      return 0;
    }
    bool is_marking = false;
  } xen;
  xen.guests[3] = {.name = "young"};
  GuestTracker tracker(xen, ParseGuestList("all", ""), Ignore);
  tracker.Poll({});
  xen.guests[4] = {.name = "never seen before"};
  xen.is_marking = true;
  const GuestTracker::Update update = tracker.Poll(GuestTracker::Clock::time_point(1h));
  EXPECT_THAT(update.gone, IsEmpty());
  EXPECT_THAT(update.arrived, IsEmpty());
}

TEST(GuestTracker, LeavesOutAGuestByIdOrByNameEvenWhileItMigrates) {
  FakeXen xen;
  xen.guests = {{3, {"web"}}, {4, {"db--incoming"}}, {5, {"mail"}}};
  GuestTracker tracker(xen, ParseGuestList("all,-db,-5", ""), Ignore);
  EXPECT_THAT(tracker.Poll({}).arrived, ElementsAre(::testing::Field(&Guest::name, "web")));
  EXPECT_THAT(testing::ErrorOf([] { ParseGuestList("-db", ""); }), HasSubstr("all,-db"));
}

TEST(PollSource, DoesNotKeepTheRecordersPriority) {
  struct Witness final : FakeXen {
    int ListDomains(std::vector<Domain>& domains) override {
      nice = ::getpriority(PRIO_PROCESS, 0);
      return FakeXen::ListDomains(domains);
    }
    std::atomic<int> nice = 0;
  };
  std::optional<int> of_polling;
  std::thread([&] {
    RaisePriority();
    if (::getpriority(PRIO_PROCESS, 0) != PRIO_MIN) return;
    auto owned = std::make_unique<Witness>();
    const Witness& xen = *owned;
    PollSource source(std::move(owned), {ParseGuestList("all", "")}, Ignore);
    testing::GuestSink sink;
    source.Start(sink);
    while (xen.rounds < 5) std::this_thread::yield();
    of_polling = xen.nice;
  }).join();
  if (!of_polling) GTEST_SKIP() << "needs the right to raise a priority";
  EXPECT_EQ(of_polling, 0);
}

TEST(PollSource, StatesEachGuestsRate) {
  auto owned = std::make_unique<FakeXen>();
  FakeXen& xen = *owned;
  xen.guests = {{3, {"web"}}, {4, {.name = "idle", .vcpus = {{.online = true, .blocked = true}}}}};
  xen.run_per_round = 2ms;
  PollSource source(std::move(owned), {ParseGuestList("all", "")}, Ignore);
  testing::GuestSink sink;
  source.Start(sink);
  while (xen.rounds < 5) std::this_thread::yield();
  source.Stop();
  EXPECT_THAT(source.Status(), ::testing::Contains("Rate of domain 4 (idle) is 0.0 Hz"));
  EXPECT_THAT(
      source.Status(),
      ::testing::Contains(::testing::ContainsRegex("^Rate of domain 3 .web. is .*[1-9].* Hz")));
}

TEST(PollSource, RemembersThatAGuestWhichHasEndedGaveSamples) {
  auto owned = std::make_unique<FakeXen>();
  FakeXen& xen = *owned;
  xen.guests[3] = {.name = "web"};
  xen.run_per_round = 2ms;
  PollSource source(std::move(owned), {ParseGuestList("all", "")}, Ignore);
  testing::GuestSink sink;
  for (int stretch = 0; stretch < 2; ++stretch) {
    source.Start(sink);
    source.Stop();
    xen.guests.clear();
  }
  EXPECT_THAT(source.Warnings(), IsEmpty());
}

TEST(PollSource, CountsWhatDoesNotFitItsQueue) {
  auto owned = std::make_unique<FakeXen>();
  FakeXen& xen = *owned;
  xen.guests[3] = {.name = "web"};
  xen.run_per_round = 2ms;
  PollSource source(std::move(owned),
                    {ParseGuestList("all", ""), 0, {.domain_hz = 5000, .domain_budget = 100}, 5},
                    Ignore);
  testing::GuestSink sink;
  source.Start(sink);
  while (xen.rounds < 50) std::this_thread::yield();
  source.Stop();
  source.Drain(sink, SampleSource::Drained::kRoutinely);

  ASSERT_EQ(sink.guests.size(), 1u);
  ASSERT_EQ(sink.samples.size(), 4u);
  ASSERT_EQ(sink.losses.size(), 1u);
  EXPECT_EQ(sink.losses[0].cause.name(), "queue-overflow");
  // One round checked the list, and one set the starting times.
  EXPECT_EQ(4 * 2 + sink.losses[0].amount.samples, 2u * static_cast<unsigned>(xen.rounds - 2));
}

}  // namespace
}  // namespace op
