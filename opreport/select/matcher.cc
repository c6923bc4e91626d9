// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/matcher.h"

#include <fnmatch.h>

#include <algorithm>

#include "libop/base/paths.h"
#include "libop/events/event_spec.h"

namespace op::report {
namespace {

using ImageSet = std::set<const Image*>;

bool Fits(const std::string& pattern, const std::string& name) {
  return pattern == name || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool IsCalled(const Image& image, const std::string& pattern) {
  return Fits(pattern, image.name) || Fits(pattern, image.target) ||
         (image.record != nullptr && Fits(pattern, image.record->path));
}

// Tries the readings of a word from the most literal on, and keeps the first that names anything.
// So the link of one Xen guest means that guest, not all those that share its kernel.
ImageSet ImagesCalled(const std::string& word, const ImageTable& images, const Locator& locator) {
  ImageSet found;
  const auto collect = [&](const auto& is_meant) {
    for (const auto& [key, image] : images.all()) {
      if (is_meant(image)) found.insert(&image);
    }
    return !found.empty();
  };
  const auto collect_called = [&](const std::string& pattern) {
    return collect([&](const Image& image) { return IsCalled(image, pattern); });
  };
  if (collect_called(word)) return found;
  if (Exists(word) && (collect_called(RealPathOfEntry(word)) || collect_called(RealPath(word)))) {
    return found;
  }
  const std::string located = locator.Find(NormalPath(word)).path;
  if (!located.empty() && collect_called(RealPath(located))) return found;
  collect([&](const Image& image) { return BaseName(image.name) == word; });
  return found;
}

ImageSet ImagesCalled(const Words& words, const ImageTable& images, const Locator& locator) {
  ImageSet found;
  for (const std::string& word : words) found.merge(ImagesCalled(word, images, locator));
  return found;
}

// A file that says "all" holds more than any list asks for.
bool Allows(const ProfileSpec::Numbers& wanted, const std::optional<std::uint32_t>& value) {
  return wanted.empty() || (value && std::ranges::count(wanted, *value) != 0);
}

}  // namespace

SpecMatcher::SpecMatcher(const ProfileSpec& spec, const ImageTable& images, const Locator& locator,
                         const std::set<std::string>& event_names)
    : spec_(spec),
      any_images_(ImagesCalled(spec.any_images, images, locator)),
      applications_(ImagesCalled(spec.applications, images, locator)),
      libraries_(ImagesCalled(spec.libraries, images, locator)),
      excluded_(ImagesCalled(spec.excluded_images, images, locator)) {
  for (const std::string& wanted : spec.events) {
    const bool exact = event_names.contains(wanted);
    for (const std::string& name : event_names) {
      if (exact ? name == wanted : FoldEventName(name) == FoldEventName(wanted))
        events_.insert(name);
    }
  }
}

bool SpecMatcher::MatchesImages(const Image& application, const Image& image) const {
  const auto named = [&](const Image& one) {
    return any_images_.contains(&one) && !excluded_.contains(&one);
  };
  if (named(application) || named(image)) return true;
  if (spec_.applications.empty() ? !spec_.any_images.empty()
                                 : !applications_.contains(&application)) {
    return false;
  }
  return (spec_.libraries.empty() || libraries_.contains(&image)) &&
         !excluded_.contains(&application) && !excluded_.contains(&image);
}

bool SpecMatcher::MatchesFields(const SamplePath& path, const Session& session) const {
  return Allows(spec_.tgids, path.tgid) && Allows(spec_.tids, path.tid) &&
         Allows(spec_.cpus, path.cpu) &&
         std::ranges::any_of(EventNamesOf(path, session),
                             [&](const auto& event) { return MatchesEvent(event); });
}

bool SpecMatcher::MatchesEvent(const Manifest::EventName& event) const {
  return (spec_.events.empty() || events_.contains(event.name)) &&
         Allows(spec_.counts, event.count) && Allows(spec_.unit_masks, event.unit_mask);
}

std::vector<Manifest::EventName> EventNamesOf(const SamplePath& path, const Session& session) {
  std::vector<Manifest::EventName> names = {{path.event, path.count, path.unit_mask}};
  const std::optional<Manifest>& manifest = session.manifest();
  if (!manifest) return names;
  for (const Manifest::Event& event : manifest->events) {
    if (event.stored != names.front()) continue;
    names.insert(names.end(), event.stands_in_for.begin(), event.stands_in_for.end());
  }
  return names;
}

}  // namespace op::report
