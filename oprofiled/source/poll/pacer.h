// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>

#include "libop/settings/settings.h"

namespace op {

struct RoundCost {
  std::chrono::nanoseconds elapsed{};
  std::chrono::nanoseconds on_cpu{};  // on a crowded host, dom0 mostly waits for one
};

// Spaces rounds of polls by their rate and their budget. A dear round is paid for in instalments:
// after one long pause, a single observation would stand for all of it.
class Pacer {
 public:
  explicit Pacer(const Rates& rates) : rates_(rates) {}

  // The pause is jittered by `random`, from 0 to 1, so that it cannot keep step with a guest's own
  // timer.
  std::chrono::nanoseconds PauseAfter(const RoundCost& cost, double random);

 private:
  using Seconds = std::chrono::duration<double>;

  Rates rates_;
  Seconds rest_owed_{};
};

}  // namespace op
