// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <string>
#include <vector>

#include "libop/base/directory.h"
#include "oprofiled/store/batch.h"
#include "oprofiled/store/journals.h"
#include "oprofiled/store/manifest_keeper.h"
#include "oprofiled/store/sample_files.h"

namespace op {

// What a recording puts into every session that it writes.
struct RecordingInfo {
  Manifest manifest;                  // with its events and its one run
  std::vector<SampleHeader> headers;  // for each of those events
};

// Sample files with their manifest, symbols and stacks: a session's own, or those of one guest.
// What touches a file throws Error.
class SampleTree {
 public:
  struct File {
    std::string path;
    SampleHeader header;
  };

  // Continues what is in `folder`. `guest`, if any, is the one whose tree this is.
  SampleTree(Directory folder, const RecordingInfo& info, const Manifest::Domain* guest,
             const Notify& notify);
  SampleTree(const SampleTree&) = delete;
  SampleTree& operator=(const SampleTree&) = delete;

  // Enters the series' images in the manifest.
  File FileOf(const Batch::Series& series);
  // Returns how many of the bucket's stacks found no room.
  std::uint64_t KeepStacks(const File& file, const Batch& batch, const Batch::Bucket& bucket);
  void EndBatch();

  const Directory& folder() const { return folder_; }
  const Directory& meta() const { return meta_; }
  ManifestKeeper& manifest() { return manifest_; }
  SampleFiles& files() { return files_; }

 private:
  ImageName NameOf(const Image& image);

  const RecordingInfo& info_;
  Directory folder_;
  Directory meta_;
  ManifestKeeper manifest_;
  SampleFiles files_;
  StackJournal stacks_;
  std::map<const Image*, std::string> stack_image_names_;  // valid during one batch
};

}  // namespace op
