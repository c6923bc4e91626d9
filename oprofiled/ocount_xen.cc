// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/ocount_xen.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "oprofiled/source/xen/poll_source.h"

namespace op {
namespace {

// For 95% confidence: so many standard deviations, and so many occurrences where none was seen.
constexpr double kDeviations = 1.96;
constexpr double kUnseen = 3;

std::uint64_t Rounded(double value) {
  return static_cast<std::uint64_t>(std::llround(std::max(value, 0.0)));
}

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
  return *ticks * static_cast<std::uint64_t>(std::nano::den / ::sysconf(_SC_CLK_TCK));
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
  return spans_.sum * std::max(kDeviations * std::sqrt(variance / polls), kUnseen / polls);
}

Figure WaitingEstimate::Result(std::uint64_t running) const {
  const double by_difference = awake_.sum - static_cast<double>(running);
  const bool is_seen_better =
      ErrorOf(waiting_) < ErrorOf(awake_) && waiting_.sum < by_difference + ErrorOf(awake_);
  if (is_seen_better) return {Rounded(waiting_.sum), true, Rounded(ErrorOf(waiting_))};
  return {Rounded(by_difference), true, Rounded(ErrorOf(awake_))};
}

SampleCounts::Tally* SampleCounts::Find(std::uint32_t domain) {
  if (domain == kHost) return &tallies_[Key()];
  const auto uuid = uuids_.find(domain);
  return uuid != uuids_.end() ? &tallies_[{domain, uuid->second}] : nullptr;
}

void SampleCounts::OnGuest(const Guest& guest) {
  uuids_[guest.id] = guest.uuid;
  Find(guest.id);
}

void SampleCounts::OnSample(const Sample& sample) {
  Tally* const tally = Find(sample.domain);
  if (tally == nullptr || (xen_is_apart_ && sample.mode == Mode::kHypervisor)) return;
  tally->received += sample.weight;
  const Event& event = events_.at(sample.event);
  if (sample.mode == Mode::kUser ? event.user : event.kernel) {
    tally->samples[sample.event] += sample.weight;
  }
}

void SampleCounts::OnLoss(const Loss& loss) {
  if (loss.is_unwanted) return;
  if (Tally* const tally = Find(loss.domain)) tally->lost += loss.amount.samples;
}

void SampleCounts::OnIncident(std::string_view what, std::uint32_t domain) {
  if (what != "guest-not-sampled") {
    ++incidents_[std::string(what)];
  } else if (Tally* const tally = Find(domain)) {
    tally->is_refused = true;
  }
}

std::vector<std::optional<Figure>> SampleCounts::Of(std::uint32_t id,
                                                    const std::string& uuid) const {
  std::vector<std::optional<Figure>> counts(events_.size());
  const auto found = tallies_.find({id, uuid});
  if (found == tallies_.end() || (found->second.is_refused && found->second.received == 0)) {
    return counts;
  }
  const Tally& tally = found->second;
  const double coverage = tally.lost == 0 ? 1
                                          : static_cast<double>(tally.received) /
                                                static_cast<double>(tally.received + tally.lost);
  for (std::uint32_t event = 0; event < events_.size(); ++event) {
    const std::uint64_t samples = tally.samples.contains(event) ? tally.samples.at(event) : 0;
    const std::uint32_t period = events_[event].count;
    // Domains share the counters, so which of them an overflow hits is a matter of chance.
    const double error = std::max(kDeviations * std::sqrt(static_cast<double>(samples)), kUnseen);
    counts[event] = Figure{samples * period, true, Rounded(error * period), coverage};
  }
  return counts;
}

void SampleCounts::Clear() {
  std::erase_if(tallies_, [&](const auto& entry) {
    const auto& [id, uuid] = entry.first;
    return id != 0 && (!uuids_.contains(id) || uuids_.at(id) != uuid);
  });
  for (auto& [key, tally] : tallies_)
    tally = {.is_refused = tally.is_refused && tally.received == 0};
}

XenMeter::XenMeter(std::unique_ptr<Hypervisor> xen, Config config, Sources sources,
                   const Notify& notify)
    : xen_(std::move(xen)),
      config_(std::move(config)),
      sources_(std::move(sources)),
      counts_(config_.events, config_.vpmu_mhz.has_value()),
      tracker_(*xen_, config_.guests, notify) {}

void XenMeter::Start() {
  for (const auto& source : sources_) source->Start(counts_);
}

void XenMeter::Drain() {
  for (const auto& source : sources_) source->Drain(counts_, SampleSource::Drained::kRoutinely);
}

std::chrono::nanoseconds XenMeter::Step() {
  Drain();
  if (Clock::now() >= next_poll_) Poll();
  return next_poll_ - Clock::now();
}

std::vector<int> XenMeter::WakeupDescriptors() const {
  std::vector<int> descriptors;
  for (const auto& source : sources_) {
    std::ranges::copy(source->WakeupDescriptors(), std::back_inserter(descriptors));
  }
  return descriptors;
}

void XenMeter::Poll() {
  const Clock::time_point now = Clock::now();
  const GuestTracker::Update update = tracker_.Poll(now);
  for (const std::uint32_t id : update.gone) {
    if (auto node = watched_.extract(id)) ended_.push_back(std::move(node.mapped()));
  }
  for (const Guest& guest : update.arrived) watched_[guest.id] = {.guest = guest};
  for (const Hypervisor::Domain& state : update.present) PollGuest(state, now - last_poll_);
  last_poll_ = now;
  const Clock::time_point end = Clock::now();
  next_poll_ = end + PauseAfterRound(Rates(), end - now, std::uniform_real_distribution()(random_));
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

DomainUsage XenMeter::TakeFrom(Watched& watched) const {
  const Guest& guest = watched.guest;
  const std::uint64_t running = watched.taken ? Advance(*watched.taken, watched.latest) : 0;
  DomainUsage usage{guest.id, guest.name, guest.vcpus, running};
  usage.waiting = std::exchange(watched.waiting, {}).Result(running);
  usage.counts = counts_.Of(guest.id, guest.uuid);
  return usage;
}

DomainUsage XenMeter::TakeFromDom0() {
  DomainUsage usage{.name = "Domain-0", .counts = counts_.Of(0, "")};
  std::uint64_t running = 0;
  Hypervisor::Vcpu vcpu;
  for (std::uint32_t index = 0; xen_->ReadVcpu(0, index, vcpu) == 0; ++index) {
    running += vcpu.cpu_time;
    usage.vcpus += vcpu.online ? 1 : 0;
  }
  usage.running = Advance(dom0_running_, running);
  if (const auto stolen = StolenNanoseconds(config_.proc)) {
    usage.waiting = Figure{Advance(dom0_waiting_, *stolen)};
  }
  return usage;
}

// Nothing counts what is missed meanwhile, but the cycles can be held against the running time.
void XenMeter::AllowForStalls(DomainUsage& usage, double mhz) const {
  const double expected = static_cast<double>(usage.running) * mhz / 1e3;
  std::optional<double> coverage;
  for (std::size_t index = 0; index < config_.events.size(); ++index) {
    const Event& event = config_.events[index];
    const std::optional<Figure>& count = usage.counts[index];
    if (count && event.counts_cycles && event.kernel && event.user && expected > 0) {
      coverage = std::min(static_cast<double>(count->value) / expected, 1.0);
    }
  }
  for (std::optional<Figure>& count : usage.counts) {
    if (count) count->coverage = coverage;
  }
}

std::vector<DomainUsage> XenMeter::Take() {
  Drain();
  Poll();
  std::vector<DomainUsage> usages;
  if (config_.with_dom0) usages.push_back(TakeFromDom0());
  for (Watched& watched : std::exchange(ended_, {})) usages.push_back(TakeFrom(watched));
  for (auto& [id, watched] : watched_) usages.push_back(TakeFrom(watched));
  counts_.Clear();
  for (DomainUsage& usage : usages) {
    if (config_.vpmu_mhz) AllowForStalls(usage, *config_.vpmu_mhz);
  }
  return usages;
}

std::vector<std::string> XenMeter::Warnings() const {
  std::vector<std::string> lines;
  for (const auto& [what, times] : counts_.incidents()) {
    lines.push_back(fmt::format("The counts may be too low: {} (x{}).", what, times));
  }
  if (std::ranges::any_of(watched_,
                          [](const auto& one) { return one.second.guest.type == "hvm"; })) {
    lines.emplace_back("An HVM guest's waiting time includes its waits for emulated devices.");
  }
  return lines;
}

}  // namespace op
