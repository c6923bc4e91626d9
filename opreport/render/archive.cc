// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/archive.h"

#include <algorithm>
#include <set>

#include <boost/filesystem/operations.hpp>
#include <fmt/core.h>

#include "libop/base/paths.h"
#include "libop/format/sample_table.h"
#include "libop/session/system_paths.h"
#include "opreport/select/losses.h"
#include "opreport/symbols/file_finder.h"

namespace op::report {
namespace {

constexpr std::string_view kGuestsFolder = "/meta/guests/";

class Planner {
 public:
  Planner(const Selection& selection, const Feedback& feedback)
      : selection_(selection),
        locator_(selection.session_set().locator()),
        feedback_(feedback),
        finder_(true, feedback) {}

  std::vector<ArchiveEntry> Plan() && {
    std::set<const Image*, ImagesByName> images;
    for (const SelectedFile& file : selection_.files()) {
      images.insert(file.image);
      if (file.callee != nullptr) images.insert(file.callee);
    }
    feedback_.progress.Begin("Finding the files of images", images.size());
    for (const Image* image : images) {
      AddImage(*image);
      feedback_.progress.Advance();
    }
    for (const Session& session : selection_.sessions()) AddSideFiles(session.paths());
    for (const SelectedFile& file : selection_.files()) AddSessionFile(file.file_name(), &file);
    const SessionDirPaths& dir = selection_.session_set().session_dir();
    for (const fs::path& file : {dir.abi(), dir.log(), dir.samples() / "operf.log"}) {
      if (IsRegularFile(file.string())) AddSessionFile(file.string());
    }
    return std::move(entries_);
  }

 private:
  void Add(ArchiveEntry entry) {
    if (const std::size_t at = entry.path.find(kGuestsFolder); at != std::string::npos) {
      entry.private_folder = entry.path.substr(0, at + kGuestsFolder.size() - 1);
    }
    if (paths_.insert(entry.path).second) entries_.push_back(std::move(entry));
  }

  // Where a report on the archive will look. A file that was found by its build ID goes under it.
  std::string PlaceOf(const Image& image, const ElfObject& code) const {
    std::string found_at = locator_.WithoutPrefix(code.path());
    if (image.record == nullptr) return found_at;
    const std::string recorded = NormalPath(image.record->path);
    return found_at == recorded || code.build_id().empty() ? recorded
                                                           : BuildIdPath(code.build_id());
  }

  void AddImage(const Image& image) {
    if (image.is_jit_object) return AddSessionFile(image.file.path);
    const ImageFiles files = finder_.Find(image);
    if (image.locator->is_for_guest()) return AddGuestFiles(image, files);
    const std::string place = files.code ? PlaceOf(image, *files.code) : "";
    if (files.code) Add({files.code->path(), place});
    // Xenoprof names a guest's kernel through a link.
    if (files.code && image.record == nullptr && image.file.path != image.target) {
      Add({image.file.path, locator_.WithoutPrefix(image.file.path), place});
    }
    if (!files.debug) return;
    const auto link = files.code ? files.code->debug_link() : std::nullopt;
    Add({files.debug->path(), link ? fmt::format("{}/.debug/{}", DirName(place), link->name)
                                   : BuildIdPath(files.debug->build_id()) + ".debug"});
  }

  // They stay with the guest's own samples, apart from the host's files and as private.
  void AddGuestFiles(const Image& image, const ImageFiles& files) {
    const std::string root = PlaceOfSessionFile(ArchivedGuestFiles(image.session->paths()));
    const auto add = [&](const ElfObject& file, const std::string& place) {
      Add({.source = file.path(),
           .path = root + NormalPath('/' + place),
           .locator = image.locator});
    };
    const std::string build_id = image.record != nullptr ? image.record->build_id : "";
    std::string place =
        image.record != nullptr && !image.record->path.empty() ? image.record->path : image.name;
    // Several files may have had that path.
    if (!build_id.empty() && place != image.name) place = BuildIdPath(build_id);
    if (files.code) add(*files.code, place);
    if (!files.debug) return;
    const auto link = files.code ? files.code->debug_link() : std::nullopt;
    add(*files.debug, link ? fmt::format("{}/.debug/{}", DirName(place), link->name)
                           : BuildIdPath(files.debug->build_id()) + ".debug");
  }

  void AddSideFiles(const SessionPaths& session) {
    Words files = LossCounterFiles(session);
    const auto add = [&](const std::string& file) {
      if (!BaseName(file).starts_with(".new-")) files.push_back(file);
    };
    // A guest's own session is one of the selection's, and gives what is selected of it.
    WalkFiles(session.meta().string(), add, feedback_.notify,
              {session.guests().string(), ArchivedGuestFiles(session)});
    std::ranges::sort(files);
    for (const std::string& file : files) {
      boost::system::error_code ignored;
      // A link that a user left in a session must not make root copy its target.
      if (!fs::is_symlink(file, ignored)) AddSessionFile(file);
    }
  }

  // Each generation of OProfile looks in its own place, and reads only its own sample files.
  std::string PlaceOfSessionFile(const std::string& file) const {
    const std::string& dir = selection_.session_set().session_dir().root.string();
    const bool moves = selection_.is_from_1x() && file.starts_with(dir + '/');
    return moves ? SystemPaths().default_session_dir().string() + file.substr(dir.size())
                 : file.substr(
                       file.starts_with(locator_.archive() + '/') ? locator_.archive().size() : 0);
  }

  void AddSessionFile(const std::string& file, const SelectedFile* samples = nullptr) {
    Add({file, PlaceOfSessionFile(file), "", samples});
  }

  const Selection& selection_;
  const Locator& locator_;
  const Feedback& feedback_;
  FileFinder finder_;
  std::vector<ArchiveEntry> entries_;
  std::set<std::string> paths_;
};

// A copy taken while the recorder writes can be torn. The counts that were selected are not.
std::string SoundSampleFile(int fd, const ArchiveEntry& entry) {
  try {
    std::string bytes = ReadAll(fd, entry.source);
    if (ParseSampleFile(AsBytes(bytes)).repair.empty()) return bytes;
  } catch (const Error&) {
    // Rebuilt below.
  }
  return std::string(AsText(SampleTable(entry.samples->contents).bytes()));
}

}  // namespace

std::vector<ArchiveEntry> PlanArchive(const Selection& selection, const Feedback& feedback) {
  return Planner(selection, feedback).Plan();
}

void WriteArchive(const std::vector<ArchiveEntry>& entries, const OutputTree& tree,
                  const Feedback& feedback) {
  feedback.progress.Begin("Copying files", entries.size());
  std::set<std::string> private_folders = {""};
  for (const ArchiveEntry& entry : entries) {
    feedback.progress.Advance();
    if (private_folders.insert(entry.private_folder).second) tree.Restrict(entry.private_folder);
    if (!entry.link_target.empty()) {
      tree.Link(entry.path, entry.link_target);
      continue;
    }
    UniqueFd original;
    try {
      original = entry.locator != nullptr ? entry.locator->Open(entry.source)
                                          : OpenRegularFile(entry.source);
    } catch (const Error& error) {
      feedback.notify("warning: left out of the archive: " + error.Describe());
      continue;
    }
    struct stat status {};
    if (entry.samples != nullptr && ::fstat(original.get(), &status) == 0) {
      tree.Write(entry.path, SoundSampleFile(original.get(), entry), status);
    } else {
      tree.Copy(entry.path, original.get());
    }
  }
}

}  // namespace op::report
