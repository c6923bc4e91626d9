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

// When a batch's samples were taken, in seconds since 1970.
struct Stretch {
  std::int64_t start, end;
};

// Counts the stored samples once more, in the side files: by time and by task.
class Breakdowns {
 public:
  Breakdowns(const Directory& meta, ManifestKeeper& names, const Notify& notify);

  // For a bucket of `batch` that has reached its sample file.
  void Add(const Batch& batch, const Batch::Series& series, const Batch::Bucket& bucket,
           const Manifest::EventName& event);
  // Writes all that it can, and then throws the first Error. The next call makes up for it.
  void Write(const Stretch& taken);

 private:
  // By domain, layer, event, and the guest that was served.
  using Totals = std::map<std::tuple<std::string, Layer, std::string, std::string>, std::uint64_t>;

  std::string GuestServedBy(const Batch::Task& task);

  ManifestKeeper& names_;
  Totals totals_;
  TimelineJournal timeline_;
  TimelineJournal backends_;
  TaskJournal host_tasks_;
  TaskJournal guest_tasks_;
};

}  // namespace op
