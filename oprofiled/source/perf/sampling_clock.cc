// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/sampling_clock.h"

#include <algorithm>

namespace op {
namespace {

// At the least, 50 samples go once round a program whose cycle is the nominal period.
constexpr double kLeastStretch = 1.02;
constexpr double kMostStretch = 1.10;
// A restart interrupts the CPU, so it is rare beside the samples.
constexpr std::uint64_t kPeriodsBetweenDraws = 400;
constexpr std::chrono::milliseconds kShortestRedrawInterval(250);

}  // namespace

SampleRounder::SampleRounder(std::uint64_t period, std::uint32_t seed)
    : period_(period), random_(seed), to_next_(-static_cast<std::int64_t>(period)) {
  PlaceNext();
}

void SampleRounder::PlaceNext() {
  const auto period = static_cast<std::int64_t>(period_);
  const std::int64_t place = std::uniform_int_distribution<std::int64_t>(1, period)(random_);
  to_next_ += period - place_ + place;
  place_ = place;
}

SamplingClock::SamplingClock(const Config& config, std::uint32_t seed)
    : config_(config), random_(seed), rounder_(config.nominal_period, ~seed) {
  Redraw();
}

std::chrono::nanoseconds SamplingClock::redraw_interval() const {
  return std::max<std::chrono::nanoseconds>(
      std::chrono::nanoseconds(kPeriodsBetweenDraws * config_.nominal_period * config_.stride),
      kShortestRedrawInterval);
}

void SamplingClock::Redraw() {
  const double period = static_cast<double>(config_.nominal_period * config_.stride) *
                        std::uniform_real_distribution(kLeastStretch, kMostStretch)(random_);
  // On average, a restart drops half a period.
  const double dropped =
      config_.is_redrawn ? period / 2 / static_cast<double>(redraw_interval().count()) : 0;
  period_ = static_cast<std::uint64_t>(period);
  worth_ = static_cast<std::uint64_t>(period * (1 + dropped));
}

}  // namespace op
