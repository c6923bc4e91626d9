// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>

#include "libop/base/directory.h"
#include "libop/session/oprofilefs.h"
#include "oprofiled/record/recording.h"

namespace op {

// The files by which old scripts watch and steer the daemon: `lock`, `opd_pipe` and `complete_dump`
// in the session directory, and /dev/oprofile. The daemon itself depends on none of them.
class LegacyFiles {
 public:
  // What was written to /dev/oprofile.
  struct Orders {
    std::optional<bool> enable;
    bool dump = false;
  };

  // Throws Error.
  LegacyFiles(const Directory& session_dir, const SystemPaths& paths, const Recording& recording,
              const Machine& machine);
  LegacyFiles(const LegacyFiles&) = delete;
  LegacyFiles& operator=(const LegacyFiles&) = delete;
  ~LegacyFiles();

  // Readable when there may be orders.
  int descriptor() const { return watcher_.get(); }
  Orders TakeOrders();

  // None of these throws: a full disk must not end the recording.
  void ShowSampling(bool sampling);
  void ShowFlushed();
  void ShowStats(const DriverStats& stats);

 private:
  void WriteLockAndPipe();
  void ShowSettings(const Recording& recording, unsigned counters) const;

  const Directory& session_dir_;
  Oprofilefs oprofilefs_;
  StatsWriter stats_writer_;
  UniqueFd watcher_;
  UniqueFd pipe_;
};

}  // namespace op
