// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/poll/poll_source.h"

#include <sched.h>

#include <algorithm>
#include <ctime>

#include <fmt/core.h>

#include "libop/base/priority.h"
#include "oprofiled/xen/guest_memory.h"

namespace op {
namespace {

using std::chrono::nanoseconds;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t kDefaultQueueLimit = 65536;
constexpr std::size_t kMaxDeparted = 100;
constexpr std::chrono::milliseconds kReleaseInterval(100);
constexpr std::chrono::milliseconds kReleaseSlice(20);
constexpr std::chrono::seconds kPatienceAtStop(60);

nanoseconds CpuTimeOfThisThread() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

}  // namespace

// What one round of polls has found.
struct PollSource::Round final : GuestListener {
  void OnGuest(const Guest& guest) override { findings.emplace_back(guest); }
  void OnGuestKernelRead(DomainId guest, const GuestKernelPtr& kernel) override {
    findings.emplace_back(GuestKernelRead{guest, kernel});
  }
  void OnGuestGone(DomainId guest) override { findings.emplace_back(GuestGone{guest}); }

  std::vector<GuestFinding> findings;
};

PollSource::PollSource(std::unique_ptr<Hypervisor> xen, PollConfig config, const Notify& notify)
    : xen_(std::move(xen)),
      config_(std::move(config)),
      terms_(config_.callgraph_depth, config_.unwinds_by_tables),
      tracker_(*xen_, config_.guests, notify),
      roster_({.with_rules = config_.callgraph_depth != 0}) {}

PollSource::~PollSource() { StopThread(); }

void PollSource::Start(SampleSink& /*sink*/) { StartThread(); }

void PollSource::Stop() {
  StopThread();
  roster_.AwaitKernels();
  Round round;
  roster_.PassOnKernels(round);
  Publish(round.findings);
  const Clock::time_point deadline = Clock::now() + kPatienceAtStop;
  while (ReleaseWaiting(GuestInspection::Patience::kUsual) && terms_.readings.AwaitAll(deadline) &&
         Clock::now() < deadline) {
  }
}

bool PollSource::ReleaseWaiting(GuestInspection::Patience patience) {
  const std::lock_guard lock(round_mutex_);
  std::vector<GuestFinding> findings;
  const bool awaits_file = ReleaseUntil(Clock::time_point::max(), patience, findings);
  Publish(findings);
  return awaits_file;
}

bool PollSource::ReleaseUntil(Clock::time_point deadline, GuestInspection::Patience patience,
                              std::vector<GuestFinding>& findings) {
  bool awaits_file = false;
  for (auto& [id, poller] : roster_.all())
    awaits_file |= poller.inspection().Release(patience, Clock::now(), findings, deadline);
  return awaits_file;
}

void PollSource::StartThread() {
  PollOnce();  // the CPU times from which this stretch counts
  shared_.stopping = false;
  thread_ = std::thread([this] { Run(); });
}

void PollSource::StopThread() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    shared_.stopping = true;
  }
  wake_.notify_one();
  thread_.join();
  PollOnce();  // the time since the last round
  std::vector<GuestFinding> findings;
  for (auto& [id, poller] : roster_.all()) poller.Settle(findings);
  Publish(findings);
}

void PollSource::Run() {
  constexpr Seconds kRateWindow(2);
  // Where Xen gives dom0 less than the budget, this thread never pauses.
  DropRaisedPriority();
  Clock::time_point window_start = Clock::now();
  nanoseconds busy{};
  Pacer pacer(config_.rates);
  RoundCost cost;
  std::map<std::string, std::uint64_t> observed;  // before the window
  std::unique_lock lock(mutex_);
  for (const GuestSummary& guest : shared_.guests) observed[guest.title] = guest.observations;
  for (unsigned rounds = 1;; ++rounds) {
    const double random = std::uniform_real_distribution()(random_);
    if (wake_.wait_for(lock, pacer.PauseAfter(cost, random), [&] { return shared_.stopping; })) {
      return;
    }
    lock.unlock();
    const Seconds allowance(config_.rates.domain_budget / 100.0 / config_.rates.domain_hz);
    cost = MeasuredRound(cost.elapsed > allowance);
    busy += cost.on_cpu;

    lock.lock();
    const Clock::time_point now = Clock::now();
    const Seconds window = now - window_start;
    if (window < kRateWindow && shared_.rounds_per_second != 0) continue;
    shared_.rounds_per_second = std::exchange(rounds, 0) / window.count();
    shared_.busy_share = std::exchange(busy, {}) / window;
    shared_.observations_per_second.clear();
    auto before = std::exchange(observed, {});
    for (const GuestSummary& guest : shared_.guests) {
      observed[guest.title] = guest.observations;
      const std::uint64_t more =
          guest.observations - std::min(before[guest.title], guest.observations);
      shared_.observations_per_second[guest.title] = static_cast<double>(more) / window.count();
    }
    window_start = now;
  }
}

// Most dom0 kernels count the time in which Xen ran others as the thread's own. Xen's account of
// our vCPU leaves that out, but has other threads' work in it. So each is a bound.
RoundCost PollSource::MeasuredRound(bool asks_xen) {
  const Clock::time_point start = Clock::now();
  const nanoseconds thread_before = CpuTimeOfThisThread();
  const int own_vcpu = ::sched_getcpu();
  const auto time_of_vcpu = [&]() -> std::optional<nanoseconds> {
    if (!asks_xen || own_vcpu < 0 || ::sched_getcpu() != own_vcpu) return std::nullopt;
    const std::lock_guard between_dumps(round_mutex_);
    Hypervisor::Vcpu state;
    if (xen_->ReadVcpu(0, static_cast<std::uint32_t>(own_vcpu), state) != 0) return std::nullopt;
    return nanoseconds(state.cpu_time);
  };
  const std::optional<nanoseconds> before = time_of_vcpu();
  PollOnce();
  const std::optional<nanoseconds> after = time_of_vcpu();
  RoundCost cost{Clock::now() - start, CpuTimeOfThisThread() - thread_before};
  if (before && after && *after > *before) cost.on_cpu = std::min(cost.on_cpu, *after - *before);
  return cost;
}

void PollSource::PollOnce() {
  const std::lock_guard between_dumps(round_mutex_);
  GuestTracker::Update update;
  try {
    update = tracker_.Poll(Clock::now());
  } catch (const Error&) {
    const std::lock_guard lock(mutex_);
    ++shared_.failed_rounds;
    return;
  }
  Round round;
  roster_.PassOnKernels(round);
  FollowGuests(update, round);
  for (const Hypervisor::Domain& state : update.present) {
    GuestPoller* const poller = roster_.Find(state.id);
    if (poller == nullptr) continue;
    poller->Poll(state, Clock::now(), round.findings);
    for (const std::uint64_t address : poller->addresses()) roster_.OnSample(state.id, address);
    if (config_.waiting && !state.paused)
      poller->inspection().SampleStuckTasks(DomainId::Guest(state.id), *config_.waiting,
                                            Clock::now(), round.findings);
  }
  if (Clock::now() >= next_release_) ReleaseSome(round);
  Publish(round.findings);
}

// All that have waited for a kernel at once would hold up the polls, and the next observation would
// stand for that whole gap.
void PollSource::ReleaseSome(Round& round) {
  const Clock::time_point deadline = Clock::now() + kReleaseSlice;
  ReleaseUntil(deadline, GuestInspection::Patience::kUsual, round.findings);
  if (Clock::now() < deadline) next_release_ = Clock::now() + kReleaseInterval;
}

void PollSource::FollowGuests(const GuestTracker::Update& update, Round& round) {
  for (const std::uint32_t id : update.gone) {
    GuestPoller* const poller = roster_.Find(id);
    if (poller == nullptr) continue;
    GuestSummary summary = Summarise(*poller);
    if (summary.silence && departed_.size() < kMaxDeparted) {
      summary.silence = "it ended before it was seen running";
      departed_.push_back(std::move(summary));
    }
    poller->inspection().Release(GuestInspection::Patience::kNone, Clock::now(), round.findings);
    poller->LoseWhatIsOwed(round.findings);
    roster_.Dismiss(id, round);
  }
  const nanoseconds period = nanoseconds(std::nano::den) / config_.rates.timer_hz;
  for (const Guest& guest : update.arrived) {
    if (config_.skips_pv && guest.type == "pv") continue;
    roster_.Admit(guest, round, *xen_, guest, config_.event, period, terms_);
    const auto state = std::ranges::find(update.present, guest.id, &Hypervisor::Domain::id);
    roster_.UseMemory(guest.id, MemoryOf(*xen_, *state, guest));
  }
}

PollSource::GuestSummary PollSource::Summarise(const GuestPoller& poller) {
  const Guest& guest = poller.guest();
  return {fmt::format("domain {} ({})", guest.id, guest.name), poller.observations(),
          poller.ReasonForSilence(), poller.cost()};
}

void PollSource::Publish(std::vector<GuestFinding>& findings) {
  std::vector<GuestSummary> guests = departed_;
  for (const auto& [id, poller] : roster_.all()) guests.push_back(Summarise(poller));

  const std::size_t limit = config_.queue_limit != 0 ? config_.queue_limit : kDefaultQueueLimit;
  const std::lock_guard lock(mutex_);
  shared_.has_had_guests |= !guests.empty();
  shared_.guests = std::move(guests);
  for (GuestFinding& finding : findings) {
    const bool is_full = shared_.queue.size() >= limit;
    if (is_full && std::holds_alternative<Incident>(finding)) continue;  // as is its sample
    if (const auto* observed = std::get_if<OwnedSample>(&finding); observed && is_full) {
      const Sample* const sample = &observed->sample;
      const auto [place, is_new] =
          shared_.overflows.try_emplace(sample->domain, shared_.queue.size());
      if (is_new) shared_.queue.emplace_back(Loss{"queue-overflow", {}, sample->domain});
      std::get<Loss>(shared_.queue[place->second]).amount += {1, sample->weight};
    } else {
      if (const auto* gone = std::get_if<GuestGone>(&finding))
        shared_.overflows.erase(gone->domain);
      shared_.queue.push_back(std::move(finding));
    }
  }
}

void PollSource::Drain(SampleSink& sink, Drained how) {
  const bool restart = how == Drained::kForGood && thread_.joinable();
  if (restart) StopThread();
  if (how != Drained::kRoutinely) ReleaseWaiting(GuestInspection::Patience::kNone);

  std::unique_lock lock(mutex_);
  const std::vector<GuestFinding> findings = std::exchange(shared_.queue, {});
  shared_.overflows.clear();
  const bool failed = std::exchange(shared_.failed_rounds, 0) != 0;
  lock.unlock();

  for (const GuestFinding& finding : findings) Deliver(finding, sink);
  if (failed) sink.OnIncident({"domains-not-listed"});

  if (how == Drained::kForGood) {
    departed_.clear();
    for (auto& [id, poller] : roster_.all()) poller.ForgetHistory();
  }
  if (restart) StartThread();
}

std::vector<std::string> PollSource::Status() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> lines = {
      fmt::format("Polling rate: {:.1f} Hz of {} Hz, taking {:.0f}% of one CPU (budget {}%)",
                  shared_.rounds_per_second, config_.rates.domain_hz, shared_.busy_share * 100,
                  config_.rates.domain_budget)};
  using Microseconds = std::chrono::duration<double, std::micro>;
  double observations = 0, pages = 0;
  Microseconds reading{}, longest{}, in_all{};
  for (const GuestSummary& guest : shared_.guests) {
    lines.push_back(fmt::format("Passive {}: {} observations", guest.title, guest.observations));
    if (const auto rate = shared_.observations_per_second.find(guest.title);
        rate != shared_.observations_per_second.end()) {
      lines.push_back(fmt::format("Rate of {} is {:.1f} Hz", guest.title, rate->second));
    }
    observations += static_cast<double>(guest.observations);
    pages += static_cast<double>(guest.cost.pages);
    reading += guest.cost.reading_registers;
    in_all += guest.cost.in_all;
    longest = std::max<Microseconds>(longest, guest.cost.longest_reading);
  }
  if (observations != 0) {
    lines.push_back(fmt::format(
        "Each reads {:.1f} pages, and holds a vCPU for under {:.0f} us (at worst {:.0f})",
        pages / observations, reading.count() / observations, longest.count()));
    lines.push_back(fmt::format("Each takes {:.0f} us in all", in_all.count() / observations));
  }
  if (std::string line = DescribeReadings(terms_.readings.totals()); !line.empty())
    lines.push_back(std::move(line));
  return lines;
}

std::vector<std::string> PollSource::Warnings() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> lines;
  for (const GuestSummary& guest : shared_.guests) {
    if (guest.silence) {
      lines.push_back(fmt::format("Passive {} gave no sample: {}.", guest.title, *guest.silence));
    }
  }
  if (!shared_.has_had_guests && !config_.skips_pv)
    lines.emplace_back("No guest was running, so none gave a sample.");
  return lines;
}

}  // namespace op
