// SPDX-License-Identifier: GPL-2.0-or-later
#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "opreport/profile/domain_profile.h"
#include "opreport/profile/process_profile.h"
#include "opreport/profile/query.h"
#include "opreport/profile/stack_profile.h"
#include "oprofiled/record/recorder.h"
#include "tests/support/scratch.h"

namespace op::report {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using Key = Query::Key;

TEST(Query, AddsUpTheRowsThatAgreeInItsKeys) {
  const DomainId guest = DomainId::Guest(3);
  const std::vector<Row> rows = {{.domain = guest, .task = {7, "a"}, .weight = 1},
                                 {.task = {7, "a"}, .weight = 2},
                                 {.domain = guest, .task = {8, "b"}, .weight = 4},
                                 {.domain = guest, .layer = Layer::kIdle, .weight = 8}};
  const Query query{{Key::kDomain}, [](const Row& row) { return row.layer != Layer::kIdle; }};
  EXPECT_THAT(query.Run(rows), ElementsAre(Row{.weight = 2}, Row{.domain = guest, .weight = 5}));
}

TEST(Query, CutsTimeAtMultiplesButNeverWithinARow) {
  std::vector<Row> rows;
  for (const Stretch time :
       {Stretch{}, {103, 1}, {109, 1}, {110, 1}, {115, 10}, {127, 1}, {160, 1}})
    rows.push_back({.time = time, .weight = 1});
  EXPECT_THAT((Query{.group_by = {Key::kTime}, .interval = 10}.Run(rows)),
              ElementsAre(Row{.weight = 1}, Row{.time = {103, 7}, .weight = 2},
                          Row{.time = {110, 18}, .weight = 3}, Row{.time = {160, 1}, .weight = 1}));
}

using Totals = std::map<std::string, std::uint64_t>;  // by domain

// A host with two guests, at random.
class RandomHost final : public SampleSource {
 public:
  RandomHost(std::uint32_t seed, Totals& totals) : random_(seed), totals_(totals) {}

  std::string_view name() const override { return "perf"; }
  void Stop() override {}
  void Drain(SampleSink& /*sink*/, Drained /*how*/) override {}
  void Start(SampleSink& sink) override {
    for (const std::uint32_t id : {1U, 2U})
      sink.OnGuest({id, fmt::format("guest{}", id), std::to_string(id), "pv"});
    sink.OnCommand(kFirstPid, "vif1.0-q0");
    for (std::uint32_t pid = kFirstPid + 1; pid < kFirstPid + kProcesses; ++pid) {
      sink.OnExec(pid);
      sink.OnCommand(pid, fmt::format("program{}", pid % 2));
      sink.OnMapping(pid, {kCode, 2 * kCode, 0, fmt::format("/gone/{}", pid % 3), "aa"});
    }
    for (int count = 0; count < 300; ++count) Give(sink);
  }

 private:
  static constexpr std::uint32_t kFirstPid = 5000000, kProcesses = 5;  // which no process has
  static constexpr std::uint64_t kCode = 0x1000;

  std::uint32_t Below(std::uint32_t limit) { return static_cast<std::uint32_t>(random_() % limit); }

  void Give(SampleSink& sink) {
    const std::uint32_t guest = Below(3);
    Sample sample{
        .event = Below(2), .weight = 1 + Below(40), .address = kCode + Below(9), .cpu = Below(2)};
    sample.pid = sample.tid = Below(8) == 0 ? 0 : kFirstPid + Below(kProcesses);
    if (sample.pid <= kFirstPid || Below(3) == 0) sample.mode = Mode::kKernel;
    sample.time = std::chrono::steady_clock::now() + 2s + Below(5000) * 1ms;
    const std::vector<CallFrame> callers(Below(4), {kCode + Below(9)});
    sample.callers = callers;
    const GuestTask task{sample.pid, sample.tid, "task"};
    if (guest != 0) {
      sample.domain = DomainId::Guest(guest);
      sample.span = Below(2000) * 1ms;
      if (Below(2) == 0) sample.command = (sample.guest_task = &task)->command;
    }
    totals_[sample.domain.Label()] += sample.weight;
    if (guest == 0 && sample.pid == kFirstPid) totals_["for domain1"] += sample.weight;
    sink.OnSample(sample);
  }

  std::mt19937 random_;
  Totals& totals_;
};

void AddLines(const DomainProfile::Rows& lines, Totals& totals) {
  for (const auto& [key, line] : lines) {
    const std::uint64_t backend = line.samples[LayerCounts::kBackend];
    totals[key.first.label] += line.Work() - backend + line.samples[LayerCounts::kIdle];
    totals["host"] += backend;
    if (backend != 0) totals["for " + key.first.label] += backend;
  }
}

class Views : public ::testing::TestWithParam<std::uint32_t> {
 protected:
  Views() {
    const std::uint32_t seed = GetParam();
    Recording recording{
        .session_dir = dir_.path(),
        .plan = {{{}, {{.kind = Event::Kind::kHardware, .name = "E", .count = 1000}}}},
        .kernel = {.no_vmlinux = true}};
    recording.separate = {seed % 2 == 0, seed % 4 == 0, seed % 3 == 0, seed % 5 == 0};
    recording.callgraph_depth = seed % 3 == 1 ? 0 : 8;
    for (const std::uint32_t run : {seed, seed + 100}) {
      Sources sources;
      sources.push_back(std::make_unique<RandomHost>(run, given_));
      Recorder recorder(recording, {.cpu_type = "i386/skylake"}, std::move(sources),
                        feedback_.notify);
      recorder.Start();
      recorder.Stop();
    }
    spec_.sessions = {"current"};
  }

  Selection Select(GuestDetail detail) const {
    return {spec_, {.session_dir = dir_.path().string(), .guest_detail = detail}, feedback_};
  }

  testing::ScratchDir dir_;
  Progress progress_{-1};
  Feedback feedback_{[](const std::string&) {}, [](const std::string&) {}, progress_};
  ProfileSpec spec_;
  Totals given_;
};

TEST_P(Views, AllHaveTheTotalsThatTheSourceGave) {
  const Selection selection = Select(GuestDetail::kNever);
  const DomainProfile whole = BuildDomainProfile(selection);
  Totals by_domain, by_process, by_stack;
  AddLines(whole.rows, by_domain);
  EXPECT_EQ(by_domain, given_);
  for (const std::int64_t seconds : {1, 3, 3600}) {
    Totals over_time;
    for (const auto& interval : SplitOverTime(whole, selection, seconds))
      AddLines(interval.rows, over_time);
    EXPECT_EQ(over_time, given_) << seconds;
  }
  for (const ProcessRow& row : BuildProcessProfile(selection)) {
    by_process[row.domain.label] += row.samples;
    if (row.serves) by_process["for " + row.serves->label] += row.samples;
  }
  EXPECT_EQ(by_process, given_);

  Selection in_detail = Select(GuestDetail::kWherePresent);
  Symbolizer symbolizer({}, feedback_);
  const StackProfile stacks = BuildStackProfile(in_detail, symbolizer, feedback_);
  for (const StackProfile::Stack& stack : stacks.stacks)
    by_stack[stacks.contexts[stack.context].domain.label] += stack.samples;
  given_.erase("for domain1");
  EXPECT_EQ(by_stack, given_);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Views, ::testing::Range(0U, 12U));

}  // namespace

}  // namespace op::report
