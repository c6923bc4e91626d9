// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <vector>

#include "oprofiled/guest/guest_kernel.h"
#include "oprofiled/guest/page_tables.h"
#include "oprofiled/guest/reader_protocol.h"

namespace op {

// Parses the tables of a guest's kernel: kallsyms, BTF, ORC and those of its modules. This runs in
// the unprivileged reader, and is not linked into the daemon. What is missing or damaged is named
// in the result's `problem`.
GuestKernel ReadKernelTables(const FramesReader& read, const ReaderRequest& request);

}  // namespace op
