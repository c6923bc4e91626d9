// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/running_time.h"

#include <algorithm>
#include <utility>

namespace op {
namespace {

// By chance, a drain has a few interrupts more or fewer than its time. Without this much credit
// either way, tasks would lose each surplus, and the idle task gain each shortfall.
constexpr double kSlackInPeriods = 8;

double ShareOf(double claim, double available) {
  return claim > 0 ? std::clamp(available / claim, 0.0, 1.0) : available > 0 ? 1 : 0;
}

}  // namespace

void RunningTimeShares::Restart(std::uint64_t running) {
  *this = {};
  running_ = running;
}

RunningTimeShares::Claims RunningTimeShares::ClaimsOf(const Interrupt& interrupt,
                                                      LastTimes& last_times) {
  const std::uint64_t last = std::exchange(last_times[interrupt.cpu], interrupt.time);
  const auto worth = static_cast<double>(interrupt.worth);
  if (interrupt.found_idle_task) return {.idle = worth};
  const double gap = last != 0 ? static_cast<double>(interrupt.time - last) : 0;
  // The timer makes up for less than a period by itself, as its next one is shorter.
  return {.busy = worth, .late = gap >= 2 * worth ? gap - worth : 0};
}

void RunningTimeShares::Survey(const Interrupt& interrupt) {
  const Claims claims = ClaimsOf(interrupt, surveyed_);
  claims_ = {claims_.busy + claims.busy, claims_.late + claims.late, claims_.idle + claims.idle};
  period_ = static_cast<double>(interrupt.worth);
}

void RunningTimeShares::Allot(std::uint64_t running, bool is_last) {
  // Xen reads its total without a lock, so that can step back a little.
  if (running > running_) owed_ += static_cast<double>(running - std::exchange(running_, running));
  const double slack = is_last ? 0 : kSlackInPeriods * period_;
  const Claims claims = std::exchange(claims_, {});
  shares_.busy = ShareOf(claims.busy, owed_ + slack);
  const double surplus = owed_ - slack - claims.busy;
  shares_.late = claims.late > 0 ? ShareOf(claims.late, surplus) : 0;
  shares_.idle = claims.idle > 0 ? ShareOf(claims.idle, surplus - claims.late) : 0;
}

std::uint64_t RunningTimeShares::Take(const Interrupt& interrupt) {
  const Claims claims = ClaimsOf(interrupt, taken_);
  surveyed_[interrupt.cpu] = std::max(surveyed_[interrupt.cpu], interrupt.time);
  const double time =
      claims.busy * shares_.busy + claims.late * shares_.late + claims.idle * shares_.idle;
  owed_ -= time;
  return static_cast<std::uint64_t>(time);
}

}  // namespace op
