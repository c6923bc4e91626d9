// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "libop/base/directory.h"
#include "libop/base/error.h"
#include "libop/session/ledger.h"
#include "libop/session/manifest.h"
#include "oprofiled/store/batch.h"
#include "oprofiled/store/breakdowns.h"
#include "oprofiled/store/journals.h"
#include "oprofiled/store/manifest_keeper.h"
#include "oprofiled/store/sample_files.h"

namespace op {

// What a recording puts into every session that it writes.
struct RecordingInfo {
  Manifest manifest;                  // with its events and its one run
  std::vector<SampleHeader> headers;  // for each of those events
};

// Writes batches into one session.
class SessionWriter {
 public:
  // Continues samples/current, or starts it. Samples there that cannot be added to, such as those
  // of another timer rate, are first saved under another name. Throws Error.
  SessionWriter(const Directory& session_dir, RecordingInfo info, Notify notify);
  SessionWriter(const SessionWriter&) = delete;
  SessionWriter& operator=(const SessionWriter&) = delete;

  // False once somebody has moved or deleted the session.
  bool IsStillCurrent(const Directory& session_dir) const;

  // Empties the batch, whose samples were taken in the second `time`. Those that cannot be written
  // are lost in the ledger. Returns the first failure.
  std::optional<Error> Write(Batch& batch, std::int64_t time);
  // Counts the batch as lost, and keeps only that count, for a later session.
  static void LoseSamples(Batch& batch);

  const Ledger& ledger() const { return ledger_; }
  const Directory& folder() const { return session_; }
  const Directory& meta() const { return meta_; }

 private:
  struct File {
    std::string path;
    SampleHeader header;
  };

  File FileOf(const Batch::Series& series);
  ImageName NameOf(const Image& image);
  void KeepStacks(const Batch::Series& series, const std::string& path,
                  const Batch::Bucket& bucket);
  void Settle(Batch& batch);
  bool Attempt(const std::function<void()>& step);

  RecordingInfo info_;
  Notify notify_;
  Directory session_;
  Directory meta_;
  ManifestKeeper manifest_;
  Ledger ledger_;
  Ledger written_ledger_;
  SampleFiles files_;
  StackJournal stacks_;
  Breakdowns breakdowns_;
  std::map<const Image*, std::string> stack_image_names_;  // valid during one Write
  std::optional<Error> failure_;
};

}  // namespace op
