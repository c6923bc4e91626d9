// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <atomic>
#include <string>

#include "oprofiled/guest/reader_protocol.h"

namespace op {

// Runs `program`, the unprivileged reader, for one request, and serves it the frames that it asks
// for. Blocks for a bounded time, or until `cancelled`. Whatever goes wrong, a crash included,
// becomes the result's `problem`, and the process is gone on return.
GuestKernel RunReader(const std::string& program, const ReaderRequest& request,
                      const FramesReader& read, const std::atomic<bool>& cancelled);

}  // namespace op
