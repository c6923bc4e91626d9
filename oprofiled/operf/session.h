// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <ctime>

#include "libop/base/directory.h"
#include "libop/base/error.h"
#include "libop/session/ledger.h"

namespace op {

// What operf does to a session directory beyond recording into it.

// Makes room for a new recording: `current` becomes `previous`. Unless Commit is called, the
// destructor puts both back, so that a run that never started costs no samples.
class SessionRotation {
 public:
  // Throws Error.
  SessionRotation(const fs::path& session_dir, Notify notify);
  SessionRotation(const SessionRotation&) = delete;
  SessionRotation& operator=(const SessionRotation&) = delete;
  ~SessionRotation();

  // The former `previous` is then deleted, by the destructor: that may take too long to do while
  // samples arrive.
  void Commit() { committed_ = true; }

 private:
  void Undo() const;

  Notify notify_;
  Directory session_dir_;
  Directory sessions_;
  bool moved_current_ = false;
  bool moved_previous_ = false;
  bool committed_ = false;
};

// What became of the samples of one run: the session's ledger less what it held before.
Ledger::Account AccountOfRun(const Ledger& before, const Ledger& after);

// Appends to samples/operf.log, and leaves the files under stats/ by which OProfile's own reports
// learn of losses and throttling. Throws Error.
void WriteStatistics(const Directory& session_dir, std::time_t started, const Ledger::Account& run);

}  // namespace op
