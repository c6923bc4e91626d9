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
  void OnGuest(const Guest& guest) override { guests.push_back(guest); }
  void OnIncident(std::string_view /*what*/, std::uint32_t /*domain*/) override {}
  void OnProcesses(std::vector<RunningProcess> /*processes*/) override {}
  void OnMapping(std::uint32_t /*pid*/, MappedCode /*code*/) override {}
  void OnFork(std::uint32_t /*parent*/, std::uint32_t /*child*/) override {}
  void OnExec(std::uint32_t /*pid*/) override {}
  void OnThreadExit(std::uint32_t /*pid*/) override {}
  void OnGuestKernel(std::uint32_t /*domain*/, std::uint64_t /*address*/) override {}
  void OnGuestGone(std::uint32_t /*domain*/) override {}

  std::vector<Sample> samples;
  std::vector<Loss> losses;
  std::vector<Guest> guests;
};

}  // namespace op::testing
