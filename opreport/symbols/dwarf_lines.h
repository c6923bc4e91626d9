// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>

#include "opreport/symbols/line_reader.h"

namespace op::report {

class ElfObject;

// Source lines through libdw, which is several times as fast as libbfd. Null for what only libbfd
// reads: modules, which need relocating, stabs, and newer kinds of compression. `file` must outlive
// it.
std::unique_ptr<LineReader> ReadDwarfLines(const ElfObject& file);

}  // namespace op::report
