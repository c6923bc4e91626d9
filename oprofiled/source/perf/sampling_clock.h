// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <random>

namespace op {

// Turns stretches of time into whole samples, and carries the remainders. It rounds up at random
// places, as regular ones could keep step with a program.
class SampleRounder {
 public:
  SampleRounder(std::uint64_t period, std::uint32_t seed);

  std::uint32_t Take(std::uint64_t nanoseconds) {
    auto samples = static_cast<std::uint32_t>(nanoseconds / period_);
    to_next_ -= static_cast<std::int64_t>(nanoseconds % period_);
    for (; to_next_ <= 0; ++samples) PlaceNext();
    return samples;
  }

 private:
  void PlaceNext();

  std::uint64_t period_;
  std::minstd_rand random_;
  std::int64_t place_ = 0;  // of the next sample, within its period
  std::int64_t to_next_;
};

// A timer with a fixed period always finds a program with that cycle in the same place. So the
// kernel's timer gets a period that is a few percent longer than the nominal one, by chance, and
// each interrupt is worth that much more. Samples times the nominal period still give the time.
class SamplingClock {
 public:
  struct Config {
    std::uint64_t nominal_period = 0;  // nanoseconds
    std::uint32_t stride = 1;          // about so many nominal periods pass between interrupts
    // Only for a timer that runs all the time: a restart drops the period that had begun.
    bool is_redrawn = false;
  };

  SamplingClock(const Config& config, std::uint32_t seed);

  // For the kernel.
  std::uint64_t period() const { return period_; }
  // How often to call Redraw and restart the timer, so that not even an unlucky period lasts.
  std::chrono::nanoseconds redraw_interval() const;
  void Redraw();

  const Config& config() const { return config_; }
  // The nanoseconds that an interrupt stands for.
  std::uint64_t worth() const { return worth_; }
  std::uint32_t SamplesFor(std::uint64_t nanoseconds) { return rounder_.Take(nanoseconds); }

 private:
  Config config_;
  std::minstd_rand random_;
  SampleRounder rounder_;
  std::uint64_t period_ = 0;
  std::uint64_t worth_ = 0;
};

}  // namespace op
