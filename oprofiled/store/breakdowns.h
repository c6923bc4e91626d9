// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "oprofiled/store/batch.h"
#include "oprofiled/store/journals.h"
#include "oprofiled/store/manifest_keeper.h"

namespace op {

// Counts the stored samples once more, in the side files: by time and by task.
class Breakdowns {
 public:
  Breakdowns(const Directory& meta, ManifestKeeper& names, const Notify& notify);

  // For a bucket of `batch` that has reached its sample file.
  void Add(const Batch& batch, const Batch::Series& series, const Batch::Bucket& bucket,
           const Manifest::EventName& event);
  // What was added belongs to the second `time`. Writes all that it can, and then throws the first
  // Error. The next call makes up for it.
  void Write(std::int64_t time);

 private:
  // By domain, layer and event.
  using Totals = std::map<std::tuple<std::string, Layer, std::string>, std::uint64_t>;

  std::string GuestServedBy(const Batch::Task& task);

  ManifestKeeper& names_;
  Totals totals_;
  Totals backend_totals_;
  TimelineJournal timeline_;
  TimelineJournal backends_;
  TaskJournal host_tasks_;
  TaskJournal guest_tasks_;
};

}  // namespace op
