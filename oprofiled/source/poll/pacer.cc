// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/poll/pacer.h"

#include <algorithm>

namespace op {

std::chrono::nanoseconds Pacer::PauseAfter(const RoundCost& cost, double random) {
  constexpr int kInstalments = 8;
  rest_owed_ += cost.on_cpu * (100.0 / rates_.domain_budget) - cost.elapsed;
  const Seconds by_rate = Seconds(1.0 / rates_.domain_hz) - cost.elapsed;
  const Seconds pause = std::max({by_rate, rest_owed_ / kInstalments, Seconds()});
  // Rest is not saved up, or a quiet night would pay for a morning over the budget.
  rest_owed_ = std::max(rest_owed_ - pause, Seconds());
  return std::chrono::duration_cast<std::chrono::nanoseconds>(pause * (0.5 + random));
}

}  // namespace op
