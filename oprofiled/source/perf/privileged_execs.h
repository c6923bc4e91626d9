// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "oprofiled/source/perf/ring.h"

namespace op {

// Notices the programs that leave a recording of tasks. The kernel takes its events away from a
// task whose exec gives it other rights or hides its memory, and reports that as the task's end.
// No program really ends between its exec and its first mapping.
class PrivilegedExecs {
 public:
  // Takes the records about processes, in order. True if this one shows an escape.
  bool Note(const PerfRing::Record& record);
  // Some records were lost.
  void Forget() { starting_.clear(); }

  // Empty if none has escaped.
  std::string Warning() const;

 private:
  std::map<std::uint32_t, std::string> starting_;  // their commands, by pid
  std::set<std::string> escaped_;
};

}  // namespace op
