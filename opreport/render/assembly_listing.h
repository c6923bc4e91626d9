// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "opreport/profile/symbol_profile.h"
#include "opreport/render/annotation.h"
#include "opreport/render/output.h"
#include "opreport/select/feedback.h"

namespace op::report {

// objdump's listing of some symbols of one file, with the samples beside each instruction. A few
// come in the order given; many, in the order of their addresses. Throws Error if objdump fails.
void RenderAssembly(const std::vector<const SymbolRow*>& rows, const ElfObject& code,
                    const Words& objdump_arguments, const Annotation& annotation,
                    const Feedback& feedback, Output& out);

}  // namespace op::report
