// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "libop/base/error.h"
#include "opreport/select/session_set.h"

namespace op::report {

// These speak only of the domains that `sessions` wants, and call them by their names.

// Says what a session lacks: lost samples by cause, throttling, guests that gave no sample, and
// samples that rest on few observations. The ledger is believed if there is one, else OProfile's
// counters under stats/.
void ReportLosses(const SessionSet& sessions, const Session& session, const Notify& notify);

// Says what share of the stacks that the recorder has unwound did not reach their end.
void ReportCutStacks(const SessionSet& sessions, const Notify& notify);

// Says what keeps a report of callers from being whole: stacks that were cut short, or that were
// never recorded. OProfile kept only arcs, which are enough for a call graph.
enum class CallersAs { kArcs, kStacks };
void ReportMissingCallers(const SessionSet& sessions, CallersAs needed, const Notify& notify);

// What OProfile's files under stats/ say, added up over the CPUs.
struct DriverCounters {
  std::optional<std::uint64_t> received;
  std::map<std::string, std::uint64_t> lost;  // by the counter's name
  Words throttled;                            // events
};
DriverCounters ReadDriverCounters(const SessionPaths& session);

// The files under stats/ that say what was lost to overload.
Words LossCounterFiles(const SessionPaths& session);

}  // namespace op::report
