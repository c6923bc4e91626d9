// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>

#include "opreport/profile/source_profile.h"
#include "opreport/render/annotation.h"
#include "opreport/render/output.h"

namespace op::report {

// The comment with a file's name and its totals.
void RenderSourceTotals(const SourceFile& file, const Annotation& annotation, Output& out);

// Each line of `text` with its counts. Without the text, the file's symbols.
void RenderSource(const SourceFile& file, const std::optional<std::string>& text,
                  const Annotation& annotation, Output& out);

}  // namespace op::report
