// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <memory>
#include <random>

#include "oprofiled/ocount/xen_meter.h"
#include "tests/support/fake_xen.h"

namespace op::testing {

// A model of a Skylake host's counters under Xen, with two guests that keep all CPUs busy. As in
// Xen: a counter starts a whole period from its overflow; xenoprof shows only the overflows; and
// under vpmu an overflow stops a CPU's counters until dom0 has run there, which can take 10 ms if
// the guest has run for less than the scheduler's rate limit.
class SimulatedHost {
 public:
  static constexpr std::uint32_t kCpus = 40;
  static constexpr std::size_t kEvents = 4;  // cycles, instructions, L3 hits and L3 misses
  static constexpr double kNominalMhz = 2400, kTurboMhz = 3100;

  enum class Placement {
    kInterleaved,  // both guests take very short turns on every CPU
    kApart,        // each happens to keep to half of the CPUs
    kPinned,       // and may run on no others
  };
  struct Options {
    XenCounters route = XenCounters::kXenoprof;
    std::array<double, 2> l3_rates{};  // of each guest, a second over all its CPUs
    Placement placement = Placement::kInterleaved;
    std::uint32_t seed = 1;
    bool can_sample = true;
    double dom0_share = 0;   // of each CPU's time, by Xen's account
    bool guests_run = true;  // by that account too
  };

  explicit SimulatedHost(const Options& options);

  // Lets that much time pass, and gives the meter's figures for it.
  std::vector<DomainUsage> Measure(std::chrono::milliseconds length);
  // The second guest ends after that much of the next Measure.
  void EndGuestAfter(std::chrono::milliseconds time) { end_of_guest_ = now_ + time; }
  // What guest 0 or 1 has really caused in the last Measure.
  double Truth(std::size_t guest, std::size_t event) const { return truth_.at(guest).at(event); }
  std::vector<std::string> Warnings() const { return meter_->Warnings(); }

  Options options;
  std::uint64_t interrupts = 0;  // in the last Measure

 private:
  class Xen;
  class Counters;
  class Clock;
  using ByEvent = std::array<double, kEvents>;

  struct Cpu {
    ByEvent left{}, total{};
    double stalled_for = 0, since_resumed = 0;  // seconds
    bool is_sampled = true;
  };

  void Advance(std::chrono::nanoseconds length);
  void Run(std::uint32_t number, double seconds);
  void RunUnderVpmu(std::uint32_t number, double seconds, const std::array<ByEvent, 2>& rates);
  void Overflow(std::uint32_t cpu, std::uint32_t event, std::uint32_t times,
                const std::array<ByEvent, 2>& rates);
  void Program(const XenCounterSource::Pace& pace);

  std::mt19937 random_;
  std::chrono::steady_clock::time_point now_;
  std::optional<std::chrono::steady_clock::time_point> end_of_guest_;
  std::array<Cpu, kCpus> cpus_;
  ByEvent periods_{};
  std::array<ByEvent, 2> truth_{};
  std::vector<Sample> pending_;
  FakeXen* xen_ = nullptr;
  double dom0_seconds_ = 0;
  std::optional<XenMeter> meter_;
};

}  // namespace op::testing
