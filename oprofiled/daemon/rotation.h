// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <ctime>

#include "libop/session/settings.h"
#include "oprofiled/recorder.h"

namespace op {

// Saves the session whenever the clock reaches a multiple of the period, under the time at which
// that stretch began, and deletes those that it saved too long ago.
class Rotation {
 public:
  Rotation(Retention retention, Notify notify)
      : retention_(retention), notify_(std::move(notify)) {}

  // Call it at least once a second while sampling. A failure is told, and tried again a period
  // later.
  void Step(Recorder& recorder, std::time_t now);

 private:
  void DeleteOldSessions(const Directory& sessions, std::time_t now) const;

  Retention retention_;
  Notify notify_;
  std::time_t began_ = 0;  // 0 before the first step
  std::time_t period_number_ = 0;
};

}  // namespace op
