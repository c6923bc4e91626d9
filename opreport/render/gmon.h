// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "opreport/profile/symbol_profile.h"
#include "opreport/render/output.h"

namespace op::report {

// gprof's data file for one image and one column: a histogram of the symbols that reach
// `threshold` percent, and the calls within the image. Says what the format cannot hold.
void RenderGmon(const SymbolProfile& profile, double threshold, const Columns& columns,
                const Binary& binary, const Notify& notify, Output& out);

}  // namespace op::report
