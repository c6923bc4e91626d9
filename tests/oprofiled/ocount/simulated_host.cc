// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/oprofiled/ocount/simulated_host.h"

#include <algorithm>
#include <numeric>

namespace op::testing {

using namespace std::chrono_literals;

class SimulatedHost::Xen final : public FakeXen {
 public:
  explicit Xen(SimulatedHost& host) : host_(host) {
    guests = {{1, {.name = "web"}}, {2, {.name = "db"}}};
    real_mhz = kTurboMhz;
  }

  int ReadVcpu(std::uint32_t domain, std::uint32_t vcpu, Vcpu& state) override {
    if (domain != 0) return FakeXen::ReadVcpu(domain, vcpu, state);
    state.cpu_time = static_cast<std::uint64_t>(host_.dom0_seconds_ * 1e9);
    return vcpu < kCpus ? 0 : EINVAL;
  }
  int ReadAffinity(std::uint32_t domain, std::uint32_t /*vcpu*/,
                   std::vector<std::uint32_t>& cpus) override {
    const bool is_pinned = host_.options.placement == Placement::kPinned;
    cpus.resize(is_pinned ? kCpus / 2 : kCpus);
    std::iota(cpus.begin(), cpus.end(), is_pinned ? (domain - 1) * kCpus / 2 : 0);
    return 0;
  }

 private:
  SimulatedHost& host_;
};

class SimulatedHost::Counters final : public XenCounterSource {
 public:
  explicit Counters(SimulatedHost& host) : host_(host) {}

  std::string_view name() const override { return "model"; }
  void Start(SampleSink& sink) override {
    for (const std::uint32_t id : {1U, 2U}) {
      sink.OnGuest({.id = id, .uuid = "00000000-0000-0000-0000-000000000000"});
    }
  }
  void Stop() override {}
  void Drain(SampleSink& sink, Drained /*how*/) override {
    for (const Sample& sample : std::exchange(host_.pending_, {})) sink.OnSample(sample);
    if (!host_.xen_->guests.contains(2)) sink.OnGuestGone(DomainId::Guest(2));
  }
  void Pause(SampleSink& sink) override { Drain(sink, Drained::kForGood); }
  void Resume(const Pace& pace, SampleSink& /*sink*/) override { host_.Program(pace); }
  std::vector<CpuCount> ReadCounts() const override {
    std::vector<CpuCount> counts;
    for (std::uint32_t cpu = 0; cpu < kCpus && host_.options.route == XenCounters::kVpmu; ++cpu) {
      for (std::uint32_t event = 0; event < kEvents; ++event) {
        counts.push_back({cpu, event, static_cast<std::uint64_t>(host_.cpus_[cpu].total[event])});
      }
    }
    return counts;
  }

 private:
  SimulatedHost& host_;
};

class SimulatedHost::Clock final : public MeterClock {
 public:
  explicit Clock(SimulatedHost& host) : host_(host) {}

  std::chrono::steady_clock::time_point Now() override { return host_.now_; }
  void Sleep(std::chrono::nanoseconds length) override { host_.Advance(length); }

 private:
  SimulatedHost& host_;
};

SimulatedHost::SimulatedHost(const Options& given) : options(given), random_(given.seed) {
  static const std::vector<Event> events =
      EventCatalog::ForCpuType("i386/skylake")
          .Resolve({"cycles", "instructions", "l3-hits", "l3-misses"}, 0, [](const auto&) {});
  XenMeter::Config config{
      .guests = ParseGuestList("all", ""),
      .counters = {events, options.route, options.can_sample, kCpus, kNominalMhz},
      .clock = std::make_shared<Clock>(*this)};
  DomainCounters::ChooseFirstCounts(config.counters);
  XenCounterSource::Pace first;
  for (std::uint32_t event = 0; event < kEvents; ++event) {
    first.counts[event] = config.counters.events[event].count;
  }
  Program(first);
  auto xen = std::make_unique<Xen>(*this);
  xen_ = xen.get();
  meter_.emplace(std::move(xen), config, std::make_unique<Counters>(*this), [](const auto&) {});
  meter_->Start();
  meter_->Take();
}

void SimulatedHost::Program(const XenCounterSource::Pace& pace) {
  for (const auto& [event, count] : pace.counts) periods_.at(event) = count;
  for (std::uint32_t cpu = 0; cpu < kCpus; ++cpu) {
    cpus_[cpu] = {.left = periods_,
                  .is_sampled = options.can_sample && !pace.unsampled_cpus.contains(cpu)};
  }
}

std::vector<DomainUsage> SimulatedHost::Measure(std::chrono::milliseconds length) {
  truth_ = {};
  interrupts = 0;
  for (const auto end = now_ + length; now_ < end;) {
    Advance(100ms);
    meter_->Step();
  }
  return meter_->Take();
}

void SimulatedHost::Advance(std::chrono::nanoseconds length) {
  const double seconds = std::chrono::duration<double>(length).count();
  for (std::uint32_t cpu = 0; cpu < kCpus; ++cpu) Run(cpu, seconds);
  for (const auto& [id, guest] : xen_->guests) {
    if (options.guests_run) xen_->Run(id, 0, length * (kCpus / 2));
  }
  dom0_seconds_ += options.dom0_share * seconds;
  now_ += length;
  if (end_of_guest_ && now_ >= *end_of_guest_) xen_->guests.erase(2);
}

void SimulatedHost::Run(std::uint32_t number, double seconds) {
  constexpr double kCpusOfAGuest = kCpus / 2.0;
  std::uniform_real_distribution phase(0.5, 1.5);
  std::array<ByEvent, 2> rates{};
  for (std::size_t guest = 0; guest < xen_->guests.size(); ++guest) {
    const double share = options.placement == Placement::kInterleaved ? 0.5
                         : number / (kCpus / 2) == guest              ? 1
                                                                      : 0;
    const double cycles = share * kTurboMhz * 1e6;
    const double l3 = share * options.l3_rates[guest] / kCpusOfAGuest;
    rates[guest] = {cycles, cycles * phase(random_), l3 * phase(random_), l3 * phase(random_)};
    for (std::size_t event = 0; event < kEvents; ++event) {
      truth_[guest][event] += rates[guest][event] * seconds;
    }
  }
  if (options.route == XenCounters::kVpmu) return RunUnderVpmu(number, seconds, rates);
  for (std::uint32_t event = 0; event < kEvents; ++event) {
    double& left = cpus_[number].left[event];
    left -= (rates[0][event] + rates[1][event]) * seconds;
    const double overflows = std::max(std::ceil(-left / periods_[event]), 0.0);
    left += overflows * periods_[event];
    Overflow(number, event, static_cast<std::uint32_t>(overflows), rates);
  }
}

void SimulatedHost::RunUnderVpmu(std::uint32_t number, double seconds,
                                 const std::array<ByEvent, 2>& rates) {
  constexpr double kRateLimit = 1e-3, kTimeSlice = 10e-3, kSwitch = 20e-6;
  Cpu& cpu = cpus_[number];
  while (true) {
    const double stalled = std::min(cpu.stalled_for, seconds);
    cpu.stalled_for -= stalled;
    seconds -= stalled;
    double step = seconds;
    std::optional<std::uint32_t> next;
    for (std::uint32_t event = 0; event < kEvents && cpu.is_sampled; ++event) {
      const double until = cpu.left[event] / (rates[0][event] + rates[1][event]);
      if (until < step) std::tie(step, next) = std::pair(until, event);
    }
    for (std::size_t event = 0; event < kEvents; ++event) {
      cpu.left[event] -= (rates[0][event] + rates[1][event]) * step;
      cpu.total[event] += (rates[0][event] + rates[1][event]) * step;
    }
    seconds -= step;
    cpu.since_resumed += step;
    if (!next) return;
    cpu.left[*next] = periods_[*next];
    Overflow(number, *next, 1, rates);
    cpu.stalled_for = std::exchange(cpu.since_resumed, 0) < kRateLimit
                          ? std::uniform_real_distribution(kRateLimit, kTimeSlice)(random_)
                          : kSwitch;
  }
}

void SimulatedHost::Overflow(std::uint32_t cpu, std::uint32_t event, std::uint32_t times,
                             const std::array<ByEvent, 2>& rates) {
  if (times == 0) return;
  interrupts += times;
  const double share = rates[0][event] / (rates[0][event] + rates[1][event]);
  const std::uint32_t of_first = std::binomial_distribution(times, share)(random_);
  // Xenoprof names the vCPU, of which a guest has half as many.
  const std::uint32_t place = options.route == XenCounters::kVpmu ? cpu : cpu % (kCpus / 2);
  for (const auto& [domain, weight] : {std::pair(1U, of_first), std::pair(2U, times - of_first)}) {
    if (weight != 0)
      pending_.push_back(
          {.event = event, .weight = weight, .cpu = place, .domain = DomainId::Guest(domain)});
  }
}

}  // namespace op::testing
