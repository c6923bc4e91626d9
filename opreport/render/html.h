// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "opreport/profile/domain_profile.h"
#include "opreport/profile/stack_profile.h"
#include "opreport/render/output.h"

namespace op::report {

// One page that needs no other file: page/ has its markup, style and script, which draws the data
// that is put into it. `intervals` is empty if the session does not say when its samples were
// taken.
void RenderHtml(const StackProfile& stacks, const DomainProfile& domains,
                const std::vector<DomainProfile::Interval>& intervals, const Words& notes,
                Output& out);

}  // namespace op::report
