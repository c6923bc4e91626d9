// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <vector>

#include "oprofiled/source/sample.h"

namespace op {

// A guest's sample with all that it points to, so that it can wait.
struct OwnedSample {
  Sample sample;
  std::vector<CallFrame> callers;
  std::optional<GuestTask> task;

  static OwnedSample CopyOf(const Sample& sample) {
    OwnedSample copy{sample, {sample.callers.begin(), sample.callers.end()}};
    if (sample.guest_task != nullptr) copy.task = *sample.guest_task;
    return copy;
  }
  // Valid as long as this is.
  Sample View() const {
    Sample view = sample;
    view.callers = callers;
    view.guest_task = task ? &*task : nullptr;
    view.command = {};
    view.user_state = nullptr;
    if (task) view.command = task->command;
    return view;
  }
};

}  // namespace op
