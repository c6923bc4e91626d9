// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "oprofiled/source/sample.h"

namespace op::testing {

// Keeps what a source of guest samples yields.
class GuestSink : public SampleSink {
 public:
  void OnSample(const Sample& sample) override { samples.push_back(sample); }
  void OnLoss(const Loss& loss) override { losses.push_back(loss); }
  void OnGap(std::chrono::milliseconds length) override { gaps += length; }
  void OnGuest(const Guest& guest) override { guests.push_back(guest); }

  std::vector<Sample> samples;
  std::vector<Loss> losses;
  std::vector<Guest> guests;
  std::chrono::milliseconds gaps{};
};

}  // namespace op::testing
