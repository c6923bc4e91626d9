// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/sample_tree.h"

#include <algorithm>

namespace op {
namespace {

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

Manifest RunFor(Manifest run, const Manifest::Domain* guest) {
  if (guest != nullptr) run.domains = {*guest};
  return run;
}

}  // namespace

SampleTree::SampleTree(Directory folder, const RecordingInfo& info, const Manifest::Domain* guest,
                       const Notify& notify)
    : info_(info),
      folder_(std::move(folder)),
      meta_(folder_.Subdirectory(SessionPaths{}.meta().string(), Directory::Missing::kCreate)),
      manifest_(Continue(ManifestIn(meta_), RunFor(info.manifest, guest))),
      files_(folder_, meta_, notify),
      stacks_(meta_, notify) {}

ImageName SampleTree::NameOf(const Image& image) {
  ImageName name = image.name;
  name.name = manifest_.Enter(image).name;
  return name;
}

SampleTree::File SampleTree::FileOf(const Batch::Series& series) {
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

std::uint64_t SampleTree::KeepStacks(const File& file, const Batch& batch,
                                     const Batch::Bucket& bucket) {
  std::uint64_t not_kept = 0;
  std::vector<StackTable::Place> places;
  auto location = bucket.frames.begin();
  for (const Batch::Stack& stack : bucket.stacks) {
    places.clear();
    for (; places.size() < stack.depth; ++location) {
      std::string& image = stack_image_names_[location->image];
      if (image.empty()) image = FormatImageName(NameOf(*location->image));
      places.push_back({image, location->offset});
    }
    const std::string series =
        FormatStackSeries({file.path, batch.row(stack.share.row).task.command});
    if (!stacks_.table().Add(series, places, stack.share.weight)) ++not_kept;
  }
  return not_kept;
}

void SampleTree::EndBatch() {
  files_.ForgetQuietFiles();
  stack_image_names_.clear();
  stacks_.Write();
}

}  // namespace op
