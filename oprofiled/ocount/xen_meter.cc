// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/ocount/xen_meter.h"

#include <algorithm>
#include <cmath>

#include "libop/base/task_stat.h"
#include "libop/base/text.h"
#include "oprofiled/ocount/confidence.h"

namespace op {
namespace {

std::uint64_t Advance(std::uint64_t& taken, std::uint64_t latest) {
  return latest > taken ? latest - std::exchange(taken, latest) : 0;
}

// dom0 does learn its own waiting time from Xen, and shows it as stolen.
std::optional<std::uint64_t> StolenNanoseconds(const fs::path& proc) {
  constexpr std::size_t kStolen = 8;
  const std::string text = TryReadFile(proc / "stat").value_or("");
  const std::vector<std::string_view> words =
      SplitWords(std::string_view{text}.substr(0, text.find('\n')));
  const auto ticks = words.size() > kStolen ? ParseNumber(words[kStolen]) : std::nullopt;
  if (!ticks) return std::nullopt;
  return static_cast<std::uint64_t>(LengthOfTicks(*ticks).count());
}

}  // namespace

void WaitingEstimate::Add(std::chrono::nanoseconds span, std::uint32_t awake,
                          std::uint32_t waiting) {
  const auto weight = static_cast<double>(span.count());
  spans_ = {spans_.sum + weight, spans_.squares + weight * weight};
  awake_ = {awake_.sum + weight * awake, awake_.squares + weight * awake * awake};
  waiting_ = {waiting_.sum + weight * waiting, waiting_.squares + weight * waiting * waiting};
}

double WaitingEstimate::ErrorOf(const Moments& moments) const {
  if (spans_.sum == 0) return 0;
  const double polls = spans_.sum * spans_.sum / spans_.squares;  // as many of equal weight
  const double mean = moments.sum / spans_.sum;
  const double variance = std::max(moments.squares / spans_.sum - mean * mean, 0.0);
  return spans_.sum * std::max(kDeviations * std::sqrt(variance / polls), kUnseenSamples / polls);
}

Figure WaitingEstimate::Result(std::uint64_t running) const {
  const double by_difference = awake_.sum - static_cast<double>(running);
  const bool is_seen_better =
      ErrorOf(waiting_) < ErrorOf(awake_) && waiting_.sum < by_difference + ErrorOf(awake_);
  if (is_seen_better) return {Rounded(waiting_.sum), true, Rounded(ErrorOf(waiting_))};
  return {Rounded(by_difference), true, Rounded(ErrorOf(awake_))};
}

XenMeter::XenMeter(std::unique_ptr<Hypervisor> xen, Config config,
                   std::unique_ptr<XenCounterSource> source, const Notify& notify)
    : xen_(std::move(xen)), config_(std::move(config)), tracker_(*xen_, config_.guests, notify) {
  if (source) counters_.emplace(*xen_, std::move(source), config_.counters);
}

void XenMeter::Start() {
  constexpr std::chrono::milliseconds kDrainInterval(10);
  if (!counters_) return;
  counters_->Start(config_.clock->Now());
  while (!counters_->is_settled()) {
    config_.clock->Sleep(kDrainInterval);
    counters_->Step(config_.clock->Now());
  }
}

std::chrono::nanoseconds XenMeter::Step() {
  if (counters_) counters_->Step(config_.clock->Now());
  if (config_.clock->Now() >= next_poll_) Poll();
  return next_poll_ - config_.clock->Now();
}

std::vector<int> XenMeter::WakeupDescriptors() const {
  return counters_ ? counters_->WakeupDescriptors() : std::vector<int>();
}

void XenMeter::Poll() {
  const Clock::time_point now = config_.clock->Now();
  const GuestTracker::Update update = tracker_.Poll(now);
  for (const std::uint32_t id : update.gone) {
    if (auto node = watched_.extract(id)) ended_.push_back(std::move(node.mapped()));
  }
  for (const Guest& guest : update.arrived) watched_[guest.id] = {.guest = guest};
  for (const Hypervisor::Domain& state : update.present) PollGuest(state, now - last_poll_);
  last_poll_ = now;
  const Clock::time_point end = config_.clock->Now();
  next_poll_ =
      end + pacer_.PauseAfter({end - now, end - now}, std::uniform_real_distribution()(random_));
}

void XenMeter::PollGuest(const Hypervisor::Domain& state, std::chrono::nanoseconds span) {
  Watched& watched = watched_.at(state.id);
  watched.latest = state.cpu_time;
  watched.guest.vcpus = state.online_vcpus;
  if (!watched.taken) {
    watched.taken = state.cpu_time;
    return;
  }
  std::uint32_t awake = 0;
  std::uint32_t waiting = 0;
  const bool wants_cpu = !state.blocked && !state.paused && !state.shut_down;
  for (std::uint32_t index = 0; wants_cpu && index < state.vcpus; ++index) {
    Hypervisor::Vcpu vcpu;
    if (xen_->ReadVcpu(state.id, index, vcpu) != 0 || !vcpu.online || vcpu.blocked) continue;
    ++awake;
    waiting += !vcpu.running;
  }
  watched.waiting.Add(span, awake, waiting);
}

DomainUsage XenMeter::TakeFrom(Watched& watched) {
  const Guest& guest = watched.guest;
  const std::uint64_t running = watched.taken ? Advance(*watched.taken, watched.latest) : 0;
  DomainUsage usage{guest.id, guest.name, guest.vcpus, running};
  usage.waiting = std::exchange(watched.waiting, {}).Result(running);
  if (counters_) usage.counts = counters_->Of(guest.id, guest.uuid, running);
  names_[guest.id] = guest.name;
  return usage;
}

DomainUsage XenMeter::TakeFromDom0() {
  DomainUsage usage{.name = "Domain-0"};
  std::uint64_t running = 0;
  Hypervisor::Vcpu vcpu;
  for (std::uint32_t index = 0; xen_->ReadVcpu(0, index, vcpu) == 0; ++index) {
    running += vcpu.cpu_time;
    usage.vcpus += vcpu.online ? 1 : 0;
  }
  usage.running = Advance(dom0_running_, running);
  if (counters_) usage.counts = counters_->Of(0, "", usage.running);
  if (const auto stolen = StolenNanoseconds(config_.proc)) {
    usage.waiting = Figure{Advance(dom0_waiting_, *stolen)};
  }
  return usage;
}

std::vector<DomainUsage> XenMeter::Take() {
  if (counters_) counters_->Close(config_.clock->Now());
  Poll();
  std::vector<DomainUsage> usages;
  if (config_.with_dom0) usages.push_back(TakeFromDom0());
  for (Watched& watched : std::exchange(ended_, {})) usages.push_back(TakeFrom(watched));
  for (auto& [id, watched] : watched_) usages.push_back(TakeFrom(watched));
  if (counters_) counters_->Clear();
  return usages;
}

std::vector<std::string> XenMeter::Warnings() const {
  std::vector<std::string> lines;
  if (counters_) lines = counters_->Notices(names_);
  if (std::ranges::any_of(watched_,
                          [](const auto& one) { return one.second.guest.type == "hvm"; })) {
    lines.emplace_back("An HVM guest's waiting time includes its waits for emulated devices.");
  }
  return lines;
}

}  // namespace op
