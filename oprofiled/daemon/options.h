// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>

#include "libop/base/error.h"
#include "libop/platform/machine.h"
#include "oprofiled/record/recording.h"

namespace op {

struct DaemonOptions {
  Recording recording;  // but for its plan
  SourceRequest request;
  bool only_releases_xen = false;
  bool only_checks = false;
  bool verbose = false;
};

// oprofiled's command line. Nothing if it asked only for help or the version. Throws Error.
std::optional<DaemonOptions> ParseDaemonOptions(int argc, const char* const* argv,
                                                const Machine& machine, const Notify& notify);

}  // namespace op
