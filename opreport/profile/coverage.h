// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "opreport/profile/domain_profile.h"

namespace op::report {

// Adds a row for each domain that a session knows and each event that it has, and says which of its
// cells the session's sources could have filled.
void MarkCoverage(const Selection& selection, const Session& session, DomainProfile::Rows& rows);

}  // namespace op::report
