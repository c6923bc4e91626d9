// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "libop/format/sample_file.h"

namespace op::report {

// What a live session's files held at the last look, so that a report can show only what is new.
class Baseline {
 public:
  // Leaves in `nodes` what they have gained. A file that has started afresh keeps all.
  void Subtract(const std::string& file, std::vector<SampleNode>& nodes);
  // The files given since the last call become the baseline.
  void EndLook() { last_ = std::exchange(present_, {}); }

 private:
  std::map<std::string, std::vector<SampleNode>> last_, present_;
};

}  // namespace op::report
