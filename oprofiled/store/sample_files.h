// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <unordered_map>

#include "libop/base/directory.h"
#include "libop/base/error.h"
#include "libop/format/sample_table.h"
#include "oprofiled/store/hit_counts.h"

namespace op {

// Adds counts to the sample files of one session. A file is valid at every instant, whenever the
// recorder is killed. None is kept open or mapped: there is no limit on their number, and a full
// disk is an error and not a SIGBUS.
class SampleFiles {
 public:
  // New files are written in `meta`, where no reader looks, and then moved into `session`.
  SampleFiles(const Directory& session, const Directory& meta, Notify notify)
      : session_(session), meta_(meta), notify_(std::move(notify)) {}

  // Throws Error, leaving the file as it was.
  void Add(const std::string& path, const SampleHeader& header, const HitCounts& counts);
  // Frees the memory of the files that have been quiet for some calls.
  void ForgetQuietFiles();
  // How many unusable files were moved out of the way since the last call.
  std::uint64_t TakeSetAsideCount() { return std::exchange(set_aside_, 0); }

 private:
  struct Copy {
    SampleTable table;
    struct stat on_disk {};
    unsigned quiet_flushes = 0;
  };

  Copy& CurrentCopy(const std::string& path, const Directory& folder, const std::string& name,
                    const SampleHeader& header);
  std::optional<SampleTable> Reopen(const Directory& folder, const std::string& name,
                                    const SampleHeader& header);
  void Write(Copy& copy, const Directory& folder, const std::string& name);

  const Directory& session_;
  const Directory& meta_;
  Notify notify_;
  std::unordered_map<std::string, Copy> copies_;
  std::uint64_t set_aside_ = 0;
};

}  // namespace op
