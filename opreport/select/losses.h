// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "libop/base/error.h"
#include "opreport/select/session.h"

namespace op::report {

// Says what a session lacks: lost samples by cause, throttling, and guests that gave no sample.
// The ledger is believed if there is one, else OProfile's counters under stats/.
void ReportLosses(const Session& session, const Notify& notify);

// The files under stats/ that ReportLosses reads.
Words LossCounterFiles(const SessionPaths& session);

}  // namespace op::report
