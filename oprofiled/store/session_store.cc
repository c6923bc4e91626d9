// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/session_store.h"

#include "libop/format/abi.h"
#include "libop/session/housekeeping.h"

namespace op {
namespace {

std::uint64_t OverflowLosses(const DriverStats& stats) {
  std::uint64_t losses = stats.event_lost_overflow;
  for (const auto& [number, cpu] : stats.cpus) losses += cpu.lost_overflow;
  return losses;
}

}  // namespace

SessionStore::SessionStore(const fs::path& session_dir, RecordingInfo info, Notify notify)
    : info_(std::move(info)),
      notify_(std::move(notify)),
      session_dir_(Directory::Open(session_dir, Directory::Missing::kCreate)),
      lock_(LockSessionDir(session_dir_)) {
  OpenCurrent();
}

// The directory may have been deleted, or moved away.
void SessionStore::KeepHold() {
  Directory named = Directory::Open(session_dir_.path(), Directory::Missing::kCreate);
  if (named.Holds(".", session_dir_)) return;
  writer_.reset();
  lock_ = LockSessionDir(named);
  session_dir_ = std::move(named);
}

void SessionStore::OpenCurrent() {
  writer_.reset();
  stats_writer_ = {};
  losses_in_stats_ = 0;
  session_dir_.ReplaceFile(SessionDirPaths{}.abi().string(),
                           FormatAbi(ParseFileVersion(info_.manifest.file_version)));
  writer_.emplace(session_dir_, info_, notify_);
}

std::optional<Error> SessionStore::Write(Batch& batch, const DriverStats& stats, Extent extent) {
  std::optional<Error> failure;
  try {
    KeepHold();
    if (writer_ && !writer_->IsStillCurrent(session_dir_)) writer_.reset();
    // After a reset or a save, the next session starts with its first sample.
    if (!writer_ && batch.size() == 0) return std::nullopt;
    if (!writer_) OpenCurrent();
    failure = writer_->Write(batch);
    jit_maps_.CopyInto(writer_->meta());
    WriteStats(stats, extent);
  } catch (const Error& error) {
    SessionWriter::LoseSamples(batch);
    if (!failure) failure = error;
  }
  if (failure) {
    failure = Error(failure->what(), "samples are counted as lost until it can be written again");
  }
  if (std::exchange(failing_, failure.has_value()) != failure.has_value()) {
    notify_(failure ? failure->Describe() : "The session can be written again.");
  }
  return failure;
}

void SessionStore::WriteStats(const DriverStats& stats, Extent extent) {
  const std::uint64_t losses = OverflowLosses(stats);
  if (extent == Extent::kRoutine && losses == losses_in_stats_) return;
  stats_writer_.Write(writer_->folder(), stats);
  losses_in_stats_ = losses;
}

void SessionStore::Reset() {
  KeepHold();
  writer_.reset();
  ResetSession(session_dir_);
}

bool SessionStore::Save(const std::string& name) {
  KeepHold();
  const bool saved = SaveSession(session_dir_, name);
  writer_.reset();
  return saved;
}

}  // namespace op
