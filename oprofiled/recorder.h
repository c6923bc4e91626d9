// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "oprofiled/attribute/attributor.h"
#include "oprofiled/recording.h"
#include "oprofiled/store/session_store.h"

namespace op {

// Joins sources, attribution and the store, all on the thread that calls it. Its owner waits on
// WakeupDescriptors() for at most TimeToNextStep(), and then calls Step().
class Recorder {
 public:
  // Takes the session directory's lock. Throws Error, in which case no sample has been touched.
  Recorder(const Recording& recording, const Machine& machine, Sources sources,
           const Notify& notify);

  bool is_sampling() const { return sampling_; }
  // Throws Error, and stays stopped, if any source cannot start.
  void Start();
  // Flushes too. Returns what the user should know about the stretch that has ended.
  std::vector<std::string> Stop();

  std::vector<int> WakeupDescriptors() const;
  std::chrono::milliseconds TimeToNextStep() const;
  // While sampling, drains the sources, and flushes once a second. Returns whether it flushed.
  bool Step();

  // When it returns, reports see every sample taken before the call. Otherwise it gives the
  // reason, and the ledger counts those that were lost.
  std::optional<Error> Flush();
  // Both throw Error. Sampling goes on, into an empty session.
  void Reset();
  bool Save(const std::string& name);

  std::vector<std::string> Status() const;
  const DriverStats& stats() const { return attributor_.stats(); }
  const SessionStore& store() const { return store_; }

 private:
  using Clock = std::chrono::steady_clock;

  void Drain(SampleSource::Drained how);
  std::optional<Error> Write(SessionStore::Extent extent);

  Sources sources_;
  Batch batch_;
  Attributor attributor_;
  SessionStore store_;
  bool sampling_ = false;
  Clock::time_point next_flush_;
};

}  // namespace op
