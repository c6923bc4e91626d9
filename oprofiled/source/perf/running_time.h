// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>

namespace op {

// Shares out the time that a hypervisor has accounted to this domain among its timer's interrupts.
//
// The timer follows the wall clock, so it also fires for time that was stolen from a vCPU, and it
// misses time in which the vCPU ran but took no interrupt. The time goes first to the interrupts
// that found a task at work, a period each; then to those of them that came late, as after a long
// hypercall; and last to the idle task, which runs whenever it handles an interrupt.
class RunningTimeShares {
 public:
  struct Interrupt {
    std::uint32_t cpu = 0;
    std::uint64_t time = 0;   // all in nanoseconds
    std::uint64_t worth = 0;  // by the wall clock
    bool found_idle_task = false;
  };

  // Starts afresh from the hypervisor's total.
  void Restart(std::uint64_t running);

  // For each drain: Survey gets the interrupts that are waiting, Allot the total by now, and Take
  // the interrupts again. After the last drain nothing is held back.
  void Survey(const Interrupt& interrupt);
  void Allot(std::uint64_t running, bool is_last);
  // The time on a CPU that it stands for. For the idle task that is at most its worth.
  std::uint64_t Take(const Interrupt& interrupt);

 private:
  using LastTimes = std::map<std::uint32_t, std::uint64_t>;  // by CPU
  struct Claims {
    double busy = 0, late = 0, idle = 0;
  };

  static Claims ClaimsOf(const Interrupt& interrupt, LastTimes& last_times);

  LastTimes surveyed_, taken_;
  Claims claims_, shares_;
  double period_ = 0;
  std::uint64_t running_ = 0;
  double owed_ = 0;  // accounted, and not yet handed out
};

}  // namespace op
