// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/error.h"
#include "libop/base/unique_fd.h"
#include "libop/events/event.h"
#include "oprofiled/source/perf/cgroup.h"

namespace op {

// The tasks whose events are wanted. With none, it is all that runs on a CPU.
struct PerfTarget {
  // Whether hardware events count while a KVM guest runs. As long as one does, KVM refuses to start
  // a guest that is to have the PMU to itself.
  enum class Guests : std::uint8_t { kIncluded, kExcluded, kOnly };

  std::vector<std::uint32_t> threads;
  std::vector<std::uint32_t> processes;  // the running ones that those threads make up, if whole
  bool with_children = true;             // the threads and processes that they start from now on
  bool awaits_exec = false;              // a command that is held back: its exec starts the events
  Guests guests = Guests::kIncluded;
  std::shared_ptr<const Cgroup> cgroup;  // with no threads: only its tasks, and those below it
};

// What an open event has counted, and for how long, in nanoseconds.
struct PerfReading {
  std::uint64_t count = 0;
  std::uint64_t enabled = 0;
  std::uint64_t running = 0;  // less than `enabled` if it took turns with other events
  std::uint64_t lost = 0;     // records that found the ring full; 0 before Linux 6.0

  PerfReading& operator+=(const PerfReading& other);
  PerfReading operator-(const PerfReading& earlier) const;
  // The part of the time for which it had a counter, from 0 to 1.
  double share() const;
  bool was_multiplexed() const { return share() < 0.99; }
};

// One descriptor from perf_event_open. It starts disabled.
class PerfEvent {
 public:
  // Attributes that count an event, and that count nothing but time.
  static perf_event_attr Counting(const Event& event);
  static perf_event_attr Dummy();
  // Attributes that sample an event, with no fields chosen yet.
  static perf_event_attr Sampling(const Event& event, std::uint32_t timer_hz);
  // The same for every occurrence of an event that is in no table, such as a tracepoint.
  static perf_event_attr EveryOne(std::uint32_t type, std::uint64_t config);

  // For a thread, a CPU, or a thread while on a CPU. Throws SystemError that has `name` in it, with
  // ENODEV if the CPU is offline and ESRCH if the thread is gone.
  PerfEvent(perf_event_attr attributes, const std::string& name, const PerfTarget& target,
            std::optional<std::uint32_t> thread, std::optional<std::uint32_t> cpu);

  int descriptor() const { return fd_.get(); }
  void SetEnabled(bool enabled) const;
  // Starts a new period at once. The events that children have inherited keep theirs.
  bool SetPeriod(std::uint64_t period) const;
  PerfReading Read() const;

 private:
  UniqueFd fd_;
};

// Takes the kernel out of the events, with a notice, if this user may not observe it. Throws Error
// if that leaves an event with nothing.
void LimitToWhatIsAllowed(std::vector<Event>& events, const Notify& notify);

// What the user should know of an event's totals: that it had no counter, took turns or never
// counted. Empty if all is well.
std::string TroubleWith(const Event& event, const PerfReading& total);

}  // namespace op
