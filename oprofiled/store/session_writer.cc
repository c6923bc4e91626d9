// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/session_writer.h"

#include <algorithm>
#include <ctime>

#include <fmt/core.h>

#include "libop/session/housekeeping.h"

namespace op {
namespace {

using Missing = Directory::Missing;

constexpr const char* kCurrent = "samples/current";
constexpr const char* kWriteFailed = "write-failed";

// Why the samples in `session` must not be added to, if they must not.
std::optional<std::string> ConflictWith(const Directory& session, const Manifest& wanted) {
  try {
    const std::optional<Manifest> old = ReadManifest({session.path()});
    ReadLedger({session.path()});
    if (!old) return "they have no manifest that gives their rate and their binaries";
    if (old->file_version != wanted.file_version) return "they have another file version";
    if (old->cpu_type != wanted.cpu_type) return "they come from another type of CPU";
    if (old->timer_hz != 0 && wanted.timer_hz != 0 && old->timer_hz != wanted.timer_hz) {
      return fmt::format("they were taken at {} Hz", old->timer_hz);
    }
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

Directory OpenCurrent(const Directory& session_dir, const Manifest& wanted, const Notify& notify) {
  const Directory current = session_dir.Subdirectory(kCurrent, Missing::kCreate);
  if (const std::optional<std::string> conflict = ConflictWith(current, wanted)) {
    if (current.Has("{root}") || current.Has("{kern}")) {
      std::string name;
      for (unsigned n = 1; session_dir.Has("samples/" + (name = fmt::format("earlier-{}", n)));)
        ++n;
      SaveSession(session_dir, name);
      notify(fmt::format("The samples so far are now session:{}, as they cannot be added to: {}.",
                         name, *conflict));
    } else {
      ResetSession(session_dir);
    }
  }
  return session_dir.Subdirectory(kCurrent, Missing::kCreate);
}

Manifest Continue(const std::optional<Manifest>& old, Manifest run) {
  if (!old) return run;
  Manifest manifest = *old;
  manifest.timer_hz = std::max(manifest.timer_hz, run.timer_hz);
  if (run.self) manifest.self = run.self;
  manifest.runs.insert(manifest.runs.end(), run.runs.begin(), run.runs.end());
  for (Manifest::Event& event : run.events) {
    const auto known = std::ranges::find(manifest.events, event.stored, &Manifest::Event::stored);
    if (known == manifest.events.end()) {
      manifest.events.push_back(std::move(event));
      continue;
    }
    known->kernel |= event.kernel;
    known->user |= event.user;
    for (const Manifest::EventName& name : event.stands_in_for) {
      if (std::ranges::count(known->stands_in_for, name) == 0) known->stands_in_for.push_back(name);
    }
  }
  return manifest;
}

Amount AmountOf(const Batch::Bucket& bucket) {
  Amount amount{.observations = bucket.hits.size()};
  for (const Batch::Hit& hit : bucket.hits) amount.samples += hit.weight;
  return amount;
}

void Merge(const Ledger::Account& from, Ledger::Account& into) {
  into.received += from.received;
  into.stored += from.stored;
  for (const auto& [cause, amount] : from.filtered) into.filtered[cause] += amount;
  for (const auto& [cause, amount] : from.lost) into.lost[cause] += amount;
  for (const auto& [what, times] : from.incidents) into.incidents[what] += times;
}

}  // namespace

SessionWriter::SessionWriter(const Directory& session_dir, RecordingInfo info, Notify notify)
    : info_(std::move(info)),
      notify_(std::move(notify)),
      session_(OpenCurrent(session_dir, info_.manifest, notify_)),
      meta_(session_.Subdirectory(SessionPaths{}.meta().string(), Missing::kCreate)),
      manifest_(Continue(ReadManifest({session_.path()}), info_.manifest)),
      ledger_(ReadLedger({session_.path()}).value_or(Ledger{})),
      written_ledger_(ledger_),
      files_(session_, meta_, notify_),
      stacks_(meta_, notify_),
      breakdowns_(meta_, manifest_, notify_) {
  manifest_.Write(meta_);
}

bool SessionWriter::IsStillCurrent(const Directory& session_dir) const {
  return session_dir.Holds(kCurrent, session_) &&
         session_.Holds(SessionPaths{}.meta().string(), meta_);
}

bool SessionWriter::Attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    if (!failure_) failure_ = error;
    return false;
  }
}

std::optional<Error> SessionWriter::Write(Batch& batch, std::int64_t time) {
  std::vector<File> files;
  for (const auto& [series, bucket] : batch.buckets()) files.push_back(FileOf(series));
  for (const auto& [key, tally] : batch.tallies()) manifest_.DomainLabel(tally.domain);
  // First, so that a crash leaves no sample file whose image is unrecorded.
  Attempt([&] { manifest_.Write(meta_); });

  auto file = files.begin();
  for (const auto& entry : batch.buckets()) {
    const Batch::Series& series = entry.first;
    const Batch::Bucket& bucket = entry.second;
    Ledger::Account& account = series.tally->account;
    const bool written = Attempt([&] { files_.Add(file->path, file->header, bucket.hits); });
    if (series.callee != nullptr) {
      if (!written) ++account.incidents["arcs-not-written"];
    } else if (written) {
      account.stored += AmountOf(bucket);
      breakdowns_.Add(batch, series, bucket, info_.manifest.events[series.event].stored);
      if (!bucket.stacks.empty()) Attempt([&] { KeepStacks(series, file->path, bucket); });
    } else {
      account.lost[kWriteFailed] += AmountOf(bucket);
    }
    if (const auto moved = files_.TakeSetAsideCount()) account.incidents["file-set-aside"] += moved;
    ++file;
  }
  Attempt([&] { stacks_.Write(); });
  Attempt([&] { breakdowns_.Write(time); });
  Attempt([&] { Settle(batch); });
  files_.ForgetQuietFiles();
  stack_image_names_.clear();
  return std::exchange(failure_, std::nullopt);
}

void SessionWriter::LoseSamples(Batch& batch) {
  for (const auto& [series, bucket] : batch.buckets()) {
    if (series.callee == nullptr) series.tally->account.lost[kWriteFailed] += AmountOf(bucket);
  }
  batch.ClearSamples();
}

ImageName SessionWriter::NameOf(const Image& image) {
  ImageName name = image.name;
  name.name = manifest_.Enter(image).name;
  return name;
}

SessionWriter::File SessionWriter::FileOf(const Batch::Series& series) {
  const Manifest::EventName& event = info_.manifest.events.at(series.event).stored;
  SamplePath path{NameOf(*series.application),
                  NameOf(*series.image),
                  std::nullopt,
                  event.name,
                  event.count,
                  event.unit_mask,
                  series.tgid,
                  series.tid,
                  series.cpu};
  SampleHeader header = info_.headers.at(series.event);
  header.is_kernel = series.image->is_kernel;
  // OProfile refuses an image whose files disagree on this, so the first one seen stays.
  header.mtime = manifest_.Enter(*series.image).mtime;
  header.anon_start = series.image->name.start;
  if (series.callee != nullptr) {
    path.callee = NameOf(*series.callee);
    header.callee_is_kernel = series.callee->is_kernel;
    header.callee_anon_start = series.callee->name.start;
  }
  return {FormatSamplePath(path), header};
}

void SessionWriter::KeepStacks(const Batch::Series& series, const std::string& path,
                               const Batch::Bucket& bucket) {
  std::vector<StackTable::Place> places;
  auto location = bucket.stacks.begin();
  for (const Batch::Hit& hit : bucket.hits) {
    places.clear();
    for (; places.size() < hit.stack_depth; ++location) {
      std::string& image = stack_image_names_[location->image];
      if (image.empty()) image = FormatImageName(NameOf(*location->image));
      places.push_back({image, location->offset});
    }
    if (!places.empty() && !stacks_.table().Add(path, places, hit.weight)) {
      ++series.tally->account.incidents["stack-not-kept"];
    }
  }
}

void SessionWriter::Settle(Batch& batch) {
  for (auto& [key, tally] : batch.tallies()) {
    const std::string domain = manifest_.DomainLabel(tally.domain);
    const std::string& source = tally.account.source;
    auto account = std::ranges::find_if(ledger_.accounts, [&](const Ledger::Account& known) {
      return known.domain == domain && known.source == source;
    });
    if (account == ledger_.accounts.end()) {
      account = ledger_.accounts.insert(account, {.source = source, .domain = domain});
    }
    Merge(tally.account, *account);
  }
  batch.Clear();
  if (ledger_ == written_ledger_) return;
  meta_.ReplaceFile(SessionPaths{}.ledger().filename().string(), FormatLedger(ledger_));
  written_ledger_ = ledger_;
}

}  // namespace op
