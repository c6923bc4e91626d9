// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <thread>

#include "libop/settings/settings.h"
#include "oprofiled/guest/roster.h"
#include "oprofiled/source/poll/guest_poller.h"
#include "oprofiled/source/poll/pacer.h"
#include "oprofiled/source/sample_source.h"
#include "oprofiled/xen/guest_tracker.h"

namespace op {

struct PollConfig {
  GuestList guests;
  std::uint32_t event = 0;  // the timer's index in the SourcePlan
  Rates rates;
  std::size_t queue_limit = 0;  // observations; 0 for the default
  bool skips_pv = false;
  std::uint32_t callgraph_depth = 0;
  bool unwinds_by_tables = true;
  std::optional<WaitingEvent> waiting;
};

// Samples Xen guests from dom0, with no PMU. One hypercall can take 30 ms, so the polling has a
// thread of its own, and feeds the recorder through a bounded queue.
class PollSource final : public SampleSource {
 public:
  // Throws Error if a listed guest does not exist.
  PollSource(std::unique_ptr<Hypervisor> xen, PollConfig config, const Notify& notify);
  ~PollSource() override;

  std::string_view name() const override { return "poll"; }
  void Start(SampleSink& sink) override;
  void Stop() override;
  void Drain(SampleSink& sink, Drained how) override;
  std::vector<std::string> Status() const override;
  std::vector<std::string> Warnings() const override;

 private:
  using Clock = std::chrono::steady_clock;

  struct Round;
  struct GuestSummary {
    std::string title;
    std::uint64_t observations = 0;
    std::optional<std::string> silence;
    GuestPoller::Cost cost;
  };
  // All that both threads use.
  struct Shared {
    std::vector<GuestFinding> queue;
    std::map<DomainId, std::size_t> overflows;  // where in it each domain's loss is counted
    std::vector<GuestSummary> guests;
    std::uint64_t failed_rounds = 0;
    double rounds_per_second = 0;
    double busy_share = 0;
    std::map<std::string, double> observations_per_second;  // by title
    bool has_had_guests = false;
    bool stopping = false;
  };

  void StartThread();
  void StopThread();
  void Run();
  RoundCost MeasuredRound(bool asks_xen);
  void PollOnce();
  void ReleaseSome(Round& round);
  void FollowGuests(const GuestTracker::Update& update, Round& round);
  // These return whether any still wait for a file.
  bool ReleaseWaiting(GuestInspection::Patience patience);
  bool ReleaseUntil(Clock::time_point deadline, GuestInspection::Patience patience,
                    std::vector<GuestFinding>& findings);
  void Publish(std::vector<GuestFinding>& findings);
  static GuestSummary Summarise(const GuestPoller& poller);

  std::unique_ptr<Hypervisor> xen_;
  const PollConfig config_;

  // The polling thread's, while it runs. A dump reaches them between rounds.
  std::mutex round_mutex_;
  InspectionTerms terms_;
  GuestTracker tracker_;
  Roster<GuestPoller> roster_;
  std::vector<GuestSummary> departed_;
  Clock::time_point next_release_;
  std::minstd_rand random_{std::random_device()()};

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  Shared shared_;
  std::thread thread_;
};

}  // namespace op
