// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "libop/base/error.h"
#include "opreport/profile/domain_profile.h"
#include "opreport/render/tables.h"

namespace op::report {

// The reports of --by-domain. In text a row has a column for each layer. For programs, each layer
// has a row, and those rows add up to the session's samples.

Table DomainTable(const DomainProfile& profile, TableFormat format);
Table IntervalTable(const DomainProfile& whole,
                    const std::vector<DomainProfile::Interval>& intervals, TableFormat format);
// Pairs guests by name, and events by name and unit mask. Says so if their rates differ.
Table DomainComparison(const DomainProfile& before, const DomainProfile& after, TableFormat format,
                       const Notify& notify);

}  // namespace op::report
