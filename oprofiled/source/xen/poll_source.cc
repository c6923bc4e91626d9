// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xen/poll_source.h"

#include <algorithm>

#include <fmt/core.h>

#include "oprofiled/source/xen/guest_memory.h"

namespace op {
namespace {

using std::chrono::nanoseconds;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t kDefaultQueueLimit = 65536;
constexpr std::size_t kMaxDeparted = 100;

struct Deliver {
  SampleSink& sink;

  void operator()(const OwnedSample& sample) const { sink.OnSample(sample.View()); }
  void operator()(const Loss& loss) const { sink.OnLoss(loss); }
  void operator()(const Guest& guest) const { sink.OnGuest(guest); }
  void operator()(const GuestKernelRead& read) const {
    sink.OnGuestKernelRead(read.domain, read.kernel);
  }
  void operator()(const GuestIncident& incident) const {
    sink.OnIncident(incident.what, incident.domain);
  }
  void operator()(const GuestGone& gone) const { sink.OnGuestGone(gone.domain); }
};

}  // namespace

nanoseconds PauseAfterRound(const Rates& rates, nanoseconds spent, double random) {
  const Seconds by_rate = Seconds(1.0 / rates.domain_hz) - spent;
  const Seconds by_budget = spent * (100.0 / rates.domain_budget - 1);
  return std::chrono::duration_cast<nanoseconds>(std::max(by_rate, by_budget) * (0.5 + random));
}

PollSource::PollSource(std::unique_ptr<Hypervisor> xen, PollConfig config, const Notify& notify)
    : xen_(std::move(xen)),
      config_(std::move(config)),
      tracker_(*xen_, config_.guests, notify),
      kernels_({.with_rules = config_.callgraph_depth != 0}) {}

PollSource::~PollSource() { StopThread(); }

void PollSource::Start(SampleSink& /*sink*/) { StartThread(); }

void PollSource::Stop() {
  StopThread();
  kernels_.Finish();
  std::vector<GuestFinding> findings;
  TakeKernelNews(findings);
  Publish(findings);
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
  for (auto& [id, poller] : pollers_) poller.Settle(findings);
  Publish(findings);
}

void PollSource::Run() {
  constexpr Seconds kRateWindow(2);
  Clock::time_point window_start = Clock::now();
  nanoseconds busy{};
  nanoseconds spent{};
  for (unsigned rounds = 1;; ++rounds) {
    const double random = std::uniform_real_distribution()(random_);
    std::unique_lock lock(mutex_);
    if (wake_.wait_for(lock, PauseAfterRound(config_.rates, spent, random),
                       [&] { return shared_.stopping; })) {
      return;
    }
    lock.unlock();
    const Clock::time_point start = Clock::now();
    PollOnce();
    spent = Clock::now() - start;
    busy += spent;

    lock.lock();
    const Seconds window = start + spent - window_start;
    if (window >= kRateWindow || shared_.rounds_per_second == 0) {
      shared_.rounds_per_second = std::exchange(rounds, 0) / window.count();
      shared_.busy_share = std::exchange(busy, {}) / window;
      window_start = start + spent;
    }
  }
}

void PollSource::PollOnce() {
  GuestTracker::Update update;
  try {
    update = tracker_.Poll(Clock::now());
  } catch (const Error&) {
    const std::lock_guard lock(mutex_);
    ++shared_.failed_rounds;
    return;
  }
  std::vector<GuestFinding> findings;
  TakeKernelNews(findings);
  FollowGuests(update, findings);
  for (const Hypervisor::Domain& state : update.present) {
    const auto poller = pollers_.find(state.id);
    if (poller != pollers_.end()) poller->second.Poll(state, Clock::now(), findings);
  }
  for (const GuestFinding& finding : findings) {
    if (const auto* observed = std::get_if<OwnedSample>(&finding)) {
      kernels_.OnSample(observed->sample.domain, observed->sample.address);
    }
  }
  Publish(findings);
}

void PollSource::FollowGuests(const GuestTracker::Update& update,
                              std::vector<GuestFinding>& findings) {
  for (const std::uint32_t id : update.gone) {
    auto node = pollers_.extract(id);
    if (!node) continue;
    kernels_.Remove(id);
    GuestSummary summary = Summarise(node.mapped());
    if (summary.silence && departed_.size() < kMaxDeparted) {
      summary.silence = "it ended before it was seen running";
      departed_.push_back(std::move(summary));
    }
    node.mapped().LoseWhatIsOwed(findings);
    findings.emplace_back(GuestGone{id});
  }
  const nanoseconds period = nanoseconds(std::nano::den) / config_.rates.timer_hz;
  for (const Guest& guest : update.arrived) {
    if (config_.skips_pv && guest.type == "pv") continue;
    pollers_.try_emplace(guest.id, *xen_, guest, config_.event, period, config_.callgraph_depth);
    kernels_.Add(
        guest.id,
        MemoryOf(*xen_, *std::ranges::find(update.present, guest.id, &Hypervisor::Domain::id),
                 guest));
    findings.emplace_back(guest);
  }
}

void PollSource::TakeKernelNews(std::vector<GuestFinding>& findings) {
  for (auto& [id, kernel] : kernels_.TakeNews()) {
    pollers_.at(id).UseKernel(kernel);
    findings.emplace_back(GuestKernelRead{id, std::move(kernel)});
  }
}

PollSource::GuestSummary PollSource::Summarise(const GuestPoller& poller) {
  const Guest& guest = poller.guest();
  return {fmt::format("domain {} ({})", guest.id, guest.name), poller.observations(),
          poller.ReasonForSilence(), poller.cost()};
}

void PollSource::Publish(std::vector<GuestFinding>& findings) {
  std::vector<GuestSummary> guests = departed_;
  for (const auto& [id, poller] : pollers_) guests.push_back(Summarise(poller));

  const std::size_t limit = config_.queue_limit != 0 ? config_.queue_limit : kDefaultQueueLimit;
  const std::lock_guard lock(mutex_);
  shared_.has_had_guests |= !guests.empty();
  shared_.guests = std::move(guests);
  for (GuestFinding& finding : findings) {
    const bool is_full = shared_.queue.size() >= limit;
    if (is_full && std::holds_alternative<GuestIncident>(finding)) continue;  // as is its sample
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

  std::unique_lock lock(mutex_);
  const std::vector<GuestFinding> findings = std::exchange(shared_.queue, {});
  shared_.overflows.clear();
  const bool failed = std::exchange(shared_.failed_rounds, 0) != 0;
  lock.unlock();

  for (const GuestFinding& finding : findings) std::visit(Deliver{sink}, finding);
  if (failed) sink.OnIncident("domains-not-listed", kHost);

  if (how == Drained::kForGood) {
    departed_.clear();
    for (auto& [id, poller] : pollers_) poller.ForgetHistory();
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
  Microseconds reading{}, longest{};
  for (const GuestSummary& guest : shared_.guests) {
    lines.push_back(fmt::format("Passive {}: {} observations", guest.title, guest.observations));
    observations += static_cast<double>(guest.observations);
    pages += static_cast<double>(guest.cost.pages);
    reading += guest.cost.reading_registers;
    longest = std::max<Microseconds>(longest, guest.cost.longest_reading);
  }
  if (observations != 0) {
    lines.push_back(fmt::format(
        "Each reads {:.1f} pages, and holds a vCPU for under {:.0f} us (at worst {:.0f})",
        pages / observations, reading.count() / observations, longest.count()));
  }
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
