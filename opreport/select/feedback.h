// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "libop/base/error.h"
#include "libop/base/progress.h"

namespace op::report {

// How the stages speak to the user while they work. None of it goes to stdout.
struct Feedback {
  Notify notify;
  Notify trace;  // heard only with --verbose
  Progress& progress;
};

}  // namespace op::report
