// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xen/xenoprof_source.h"

#include <sys/timerfd.h>

#include <cerrno>
#include <system_error>

#include <fmt/core.h>

#include "oprofiled/source/xen/xenoprof_counter.h"

namespace op {
namespace {

// Xen raises no interrupt for a passive guest's ring, which for 32 vCPUs holds 253 samples each.
constexpr long kDrainIntervalNs = 10'000'000;
constexpr std::chrono::milliseconds kGuestCheckInterval(250);
constexpr std::chrono::milliseconds kTrialLength(100);

Mode ModeOf(const xenoprof::Entry& entry) {
  if (entry.mode == 0) return Mode::kUser;
  return entry.mode == 1 ? Mode::kKernel : Mode::kHypervisor;
}

std::string TitleOf(const Guest& guest) {
  return fmt::format("Passive domain {} ({})", guest.id, guest.name);
}

}  // namespace

std::optional<std::string> TryXenoprof(Hypervisor& xen, const fs::path& lock_folder,
                                       const Event& cycles) {
  try {
    const XenoprofLock lock(lock_folder);
    const xenoprof::Counter counter = XenoprofCounterFor(cycles);
    XenoprofSession session(xen, lock, {&counter, 1}, {});
    session.Start();
    bool delivered = false;
    // The loop itself is the work that makes the cycles.
    const auto end = std::chrono::steady_clock::now() + kTrialLength;
    while (!delivered && std::chrono::steady_clock::now() < end) {
      session.Drain({[&](auto, auto, const auto&) { delivered = true; }, [](auto, auto, auto) {}});
    }
    if (delivered) return std::nullopt;
    return "xenoprof's counters give no interrupts; if Xen runs in a virtual machine, give that a "
           "PMU";
  } catch (const Error& error) {
    return error.Describe();
  }
}

XenoprofSource::XenoprofSource(std::unique_ptr<Hypervisor> xen, XenoprofConfig config,
                               Notify notify)
    : xen_(std::move(xen)),
      config_(std::move(config)),
      notify_(std::move(notify)),
      tracker_(*xen_, config_.guests, notify_),
      lock_(config_.lock_folder),
      ticker_(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
  if (!ticker_) throw SystemError(errno, "cannot make a timer");
  for (const auto& [index, event] : config_.events) {
    counters_.push_back(XenoprofCounterFor(event));
    event_of_counter_[event.counter] = index;
  }
  // So that a refusal comes now, and not at the first start.
  const XenoprofSession check(*xen_, lock_, counters_, {});
}

void XenoprofSource::Start(SampleSink& sink) {
  DrainRings(sink);
  session_.reset();
  FollowGuests(sink);
  Arm();
  sampling_ = true;
  SetTicker(true);
}

// The rings stay mapped for the drain that follows.
void XenoprofSource::Stop() {
  if (session_) session_->Stop();
  sampling_ = false;
  SetTicker(false);
}

void XenoprofSource::SetTicker(bool running) {
  const timespec interval{.tv_nsec = running ? kDrainIntervalNs : 0};
  const itimerspec setting{interval, interval};
  ::timerfd_settime(ticker_.get(), 0, &setting, nullptr);
}

void XenoprofSource::Arm() {
  std::vector<std::uint32_t> domains;
  for (auto& [id, passive] : passives_) {
    passive.refusal = domains.size() < xenoprof::kMaxPassiveDomains ? 0 : E2BIG;
    if (passive.refusal == 0) domains.push_back(id);
  }
  session_.emplace(*xen_, lock_, counters_, domains);
  for (const auto [id, cause] : session_->refusals()) passives_.at(id).refusal = cause;
  session_->Start();
}

void XenoprofSource::Drain(SampleSink& sink, Drained how) {
  std::uint64_t ticks = 0;
  [[maybe_unused]] const ssize_t size = ::read(ticker_.get(), &ticks, sizeof ticks);
  DrainRings(sink);
  if (how == Drained::kForGood) {
    samples_of_event_.clear();
    for (auto& [id, passive] : passives_) passive.samples = 0;
  }
  if (!sampling_) return session_.reset();
  if (Clock::now() < next_guest_check_) return;
  next_guest_check_ = Clock::now() + kGuestCheckInterval;
  try {
    FollowGuests(sink);
    if (session_) return;
    Arm();
    sink.OnIncident("xenoprof-rearmed", kHost);
  } catch (const Error&) {
    DrainRings(sink);
    session_.reset();
    sink.OnIncident("xenoprof-failed", kHost);  // the next check tries again
  }
}

// Xen's list cannot change while the counters are reserved, and it keeps a destroyed guest as a
// zombie until they are released. So any change ends the session.
void XenoprofSource::FollowGuests(SampleSink& sink) {
  const GuestTracker::Update update = tracker_.Poll(Clock::now());
  if (session_ && (!update.gone.empty() || !update.arrived.empty())) {
    session_->Stop();
    DrainRings(sink);
    session_.reset();
  }
  for (const std::uint32_t id : update.gone) {
    passives_.erase(id);
    sink.OnGuestGone(id);
  }
  for (const Guest& guest : update.arrived) {
    passives_[guest.id] = {.guest = guest};
    sink.OnGuest(guest);
  }
  for (const Hypervisor::Domain& state : update.present) passives_.at(state.id).state = state;
}

void XenoprofSource::DrainRings(SampleSink& sink) {
  if (!session_) return;
  session_->Drain(
      {[&](std::uint32_t domain, std::uint32_t vcpu, const xenoprof::Entry& entry) {
         Deliver(sink, domain, vcpu, entry);
       },
       [&](std::uint32_t domain, std::uint32_t vcpu, std::uint64_t count) {
         sink.OnLoss({"buffer-overflow", {count, count}, domain != 0 ? domain : kHost, vcpu});
       }});
}

void XenoprofSource::Deliver(SampleSink& sink, std::uint32_t domain, std::uint32_t vcpu,
                             const xenoprof::Entry& entry) {
  Sample sample{.address = entry.address,
                .mode = ModeOf(entry),
                .cpu = vcpu,
                .domain = domain != 0 ? domain : kHost,
                .vcpu = vcpu,
                .pid = kUnknownTask};
  const auto event = event_of_counter_.find(entry.counter);
  if (event == event_of_counter_.end()) {
    // On AMD, Xen reports any counter that looks overflowed, in use or not.
    return sink.OnLoss({"unused-counter", {1, 1}, sample.domain, std::nullopt, true});
  }
  sample.event = event->second;
  ++samples_of_event_[sample.event];
  if (const auto found = passives_.find(domain); found != passives_.end()) {
    Passive& passive = found->second;
    ++passive.samples;
    sample.address_is_known = sample.mode == Mode::kHypervisor ||
                              !config_.hvm_addresses_are_stale ||
                              passive.state.type == Hypervisor::DomainType::kPv;
    if (sample.mode == Mode::kKernel && sample.address_is_known)
      LocateKernel(sink, passive, sample);
  }
  sink.OnSample(sample);
}

void XenoprofSource::LocateKernel(SampleSink& sink, Passive& passive, const Sample& sample) {
  const Clock::time_point now = Clock::now();
  if (!passive.kernel.IsDue(sample.address, now)) return;
  Hypervisor::Registers registers;
  xen_->ReadRegisters(passive.state, sample.vcpu, registers);  // a failure shows as no tables
  if (const auto start =
          passive.kernel.Look(*xen_, passive.state, sample.address, registers, now)) {
    sink.OnGuestKernel(sample.domain, *start);
  }
}

std::vector<std::string> XenoprofSource::Status() const {
  std::vector<std::string> lines = {"Source: xenoprof"};
  for (const auto& [id, passive] : passives_) {
    lines.push_back(fmt::format("{}: {} samples", TitleOf(passive.guest), passive.samples));
  }
  return lines;
}

std::vector<std::string> XenoprofSource::Warnings() const {
  std::vector<std::string> lines;
  for (const auto& [index, event] : config_.events) {
    if (!samples_of_event_.contains(index)) lines.push_back(event.name + " gave no sample.");
  }
  for (const auto& [id, passive] : passives_) {
    std::string reason = passive.state.paused ? "it is paused" : "no counter overflowed in it";
    if (passive.refusal != 0) {
      reason = passive.refusal == E2BIG
                   ? fmt::format("xenoprof takes only {} guests", xenoprof::kMaxPassiveDomains)
                   : "Xen refused it: " + std::generic_category().message(passive.refusal);
    }
    if (passive.samples == 0 || passive.refusal != 0) {
      lines.push_back(fmt::format("{} gave no sample: {}.", TitleOf(passive.guest), reason));
    }
  }
  return lines;
}

}  // namespace op
