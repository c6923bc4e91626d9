// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "oprofiled/store/batch.h"
#include "oprofiled/store/journals.h"
#include "oprofiled/store/manifest_keeper.h"

namespace op {

// Writes what sample files cannot hold of the rows: their times and their tasks.
class Breakdowns {
 public:
  Breakdowns(const Directory& meta, ManifestKeeper& names, const Manifest& recording,
             const Notify& notify);

  // For a bucket that has reached its sample file.
  void Add(const Batch::Bucket& bucket);
  // Writes all that it can of those, and then throws the first Error. The next call makes up for
  // it.
  void Write(const Batch& batch);

 private:
  void AddRows(const Batch& batch);

  ManifestKeeper& names_;
  std::vector<std::string> measures_;   // their keys
  std::vector<std::uint64_t> weights_;  // by the batch's number for a row
  TimelineJournal timeline_;
  TimelineJournal backends_;
  TaskJournal host_tasks_;
  TaskJournal guest_tasks_;
};

}  // namespace op
