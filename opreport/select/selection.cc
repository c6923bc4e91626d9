// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/selection.h"

#include <algorithm>
#include <cerrno>
#include <set>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "opreport/select/losses.h"
#include "opreport/select/matcher.h"
#include "opreport/select/paths.h"

namespace op::report {
namespace {

template <typename Set>
std::string Listing(const Set& items) {
  constexpr std::size_t kMaxListed = 40;
  Words listed;
  for (const auto& item : items) {
    if (listed.size() == kMaxListed) {
      return fmt::format("{} and {} more", Join(listed, ", "), items.size() - kMaxListed);
    }
    listed.push_back(fmt::format("{}", item));
  }
  return listed.empty() ? "none" : Join(listed, ", ");
}

// False if it cannot be used, in which case the user has been told.
bool ReadContents(SelectedFile& file, const Notify& notify) {
  const std::string name = file.file_name();
  try {
    file.contents = ReadSampleFile(name);
  } catch (const Error& error) {
    // A file that has gone since it was listed was reset, and is no longer part of the session.
    const auto* const failure = dynamic_cast<const SystemError*>(&error);
    if (failure == nullptr || failure->cause() != ENOENT) {
      notify(fmt::format("warning: skipped {}: {}", name, error.Describe()));
    }
    return false;
  }
  if (!file.contents.repair.empty()) {
    notify(fmt::format("warning: {} is damaged: {}", name, file.contents.repair));
  }
  return true;
}

}  // namespace

Selection::Selection(const ProfileSpec& spec, const SelectOptions& options,
                     const Feedback& feedback)
    : locator_(spec.archive, options.root, options.image_paths),
      session_dir_(LocateSessionDir(options.session_dir, locator_.archive(), feedback.notify)) {
  OpenSessions(spec, feedback);
  Match(spec, options);
  if (files_.empty()) {
    throw NoMatchError("no sample files found: profile specification too strict ?",
                       DescribeContents());
  }
  Read(feedback);
  if (files_.empty()) {
    throw Error("No sample file found: none of those selected can be read",
                "see the warnings above");
  }
}

void Selection::OpenSessions(const ProfileSpec& spec, const Feedback& feedback) {
  std::set<std::string> folders;
  for (const std::string& name : spec.sessions) {
    if (std::ranges::count(spec.excluded_sessions, name) != 0) continue;
    const bool is_path = name.starts_with('/') || name.starts_with('.');
    folders.insert(RealPath(is_path ? name : (session_dir_.samples() / name).string()));
  }
  if (folders.empty()) throw Error("session-exclude: leaves no session", DescribeSessions());

  Words empty;
  for (const std::string& folder : folders) {
    const Session& session = sessions_.emplace_back(folder, feedback);
    ReportLosses(session, feedback.notify);
    if (session.entries().empty()) empty.push_back(folder);
  }
  if (empty.size() == folders.size()) {
    throw Error(
        "No sample file found: there is none in " + Join(empty, " or "),
        "record some and run opcontrol --dump, or choose with --session-dir and session:; " +
            DescribeSessions());
  }
  for (const std::string& folder : empty) feedback.notify("warning: no samples in " + folder);
}

void Selection::Match(const ProfileSpec& spec, const SelectOptions& options) {
  std::set<std::string> event_names;
  for (const Session& session : sessions_) {
    for (const Session::Entry& entry : session.entries()) {
      const SamplePath& path = entry.path;
      if (path.callee && !options.with_arcs) continue;
      const auto add = [&](const ImageName& name) {
        return &images_.Add(session, path.application, name, locator_);
      };
      files_.push_back({&session, &entry, add(path.application), add(path.image),
                        path.callee ? add(*path.callee) : nullptr});
      for (const auto& event : EventNamesOf(path, session)) event_names.insert(event.name);
    }
  }
  const SpecMatcher matcher(spec, images_, locator_, event_names);
  std::erase_if(files_, [&](const SelectedFile& file) {
    return (options.exclude_dependent && file.is_dependent()) ||
           !matcher.MatchesImages(*file.application, *file.image) ||
           !matcher.MatchesFields(file.path(), *file.session);
  });
}

void Selection::Read(const Feedback& feedback) {
  feedback.progress.Begin("Reading sample files", files_.size());
  std::vector<SelectedFile> sound;
  for (SelectedFile& file : files_) {
    feedback.progress.Advance();
    if (!ReadContents(file, feedback.notify)) continue;
    feedback.trace("read " + file.file_name());
    if (file.callee == nullptr) {
      images_.Add(*file.session, file.path().application, file.path().image, locator_)
          .mtimes.insert(file.contents.header.mtime);
    }
    sound.push_back(std::move(file));
  }
  files_ = std::move(sound);
}

std::string Selection::DescribeSessions() const {
  return fmt::format("sessions in {}: {}", session_dir_.samples().string(),
                     Listing(ListSessions(session_dir_)));
}

std::string Selection::DescribeContents() const {
  std::set<std::string> events, images;
  std::set<std::uint32_t> tgids, tids, cpus;
  for (const Session& session : sessions_) {
    for (const auto& [file, path] : session.entries()) {
      events.insert(
          fmt::format("{} (count {}, unit mask {:#x})", path.event, path.count, path.unit_mask));
      if (path.tgid) tgids.insert(*path.tgid);
      if (path.tid) tids.insert(*path.tid);
      if (path.cpu) cpus.insert(*path.cpu);
    }
  }
  for (const auto& [key, image] : images_.all()) {
    if (image.recorded.kind != ImageName::Kind::kAnonymous) images.insert(image.name);
  }
  const auto separated = [](const std::set<std::uint32_t>& numbers) {
    return numbers.empty() ? "not separated" : Listing(numbers);
  };
  return fmt::format("{}\nevents: {}\nimages: {}\ntgids: {}\ntids: {}\ncpus: {}",
                     DescribeSessions(), Listing(events), Listing(images), separated(tgids),
                     separated(tids), separated(cpus));
}

}  // namespace op::report
