// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <set>
#include <string>
#include <vector>

#include "opreport/select/image.h"
#include "opreport/select/profile_spec.h"
#include "opreport/select/session.h"

namespace op::report {

// Decides which sample files a specification means. What a word means depends on which images and
// events there are, so it needs to know them all.
class SpecMatcher {
 public:
  SpecMatcher(const ProfileSpec& spec, const ImageTable& images, const Locator& locator,
              const std::set<std::string>& event_names);

  bool MatchesImages(const Image& application, const Image& image) const;
  // The event, thread and CPU.
  bool MatchesFields(const SamplePath& path, const Session& session) const;

 private:
  using ImageSet = std::set<const Image*>;

  bool MatchesEvent(const Manifest::EventName& event) const;

  const ProfileSpec& spec_;
  ImageSet any_images_, applications_, libraries_, excluded_;
  std::set<std::string> events_;
};

// A sample file's event, followed by those that it was recorded in place of.
std::vector<Manifest::EventName> EventNamesOf(const SamplePath& path, const Session& session);

}  // namespace op::report
