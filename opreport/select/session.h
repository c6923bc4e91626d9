// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "libop/format/sample_path.h"
#include "libop/session/layout.h"
#include "libop/session/manifest.h"
#include "opreport/select/feedback.h"
#include "opreport/select/profile_spec.h"

namespace op::report {

// One recording on disk: the names of its sample files, and its manifest if it has a sound one.
class Session {
 public:
  struct Entry {
    std::string file;  // relative to the session's folder
    SamplePath path;
  };

  // Stray files and a damaged manifest are named, and passed over.
  Session(const std::string& folder, const Feedback& feedback);

  const SessionPaths& paths() const { return paths_; }
  const std::vector<Entry>& entries() const { return entries_; }  // by file name
  const std::optional<Manifest>& manifest() const { return manifest_; }

  // What the manifest says of an image, or nullptr.
  const Manifest::Image* RecordOf(const ImageName& image) const;
  // The JIT object that OProfile made for an application's anonymous region, or "".
  std::string JitObjectOf(const ImageName& application, const ImageName& region) const;

 private:
  void List(const Feedback& feedback);

  SessionPaths paths_;
  std::vector<Entry> entries_;
  Words jit_objects_;
  std::optional<Manifest> manifest_;
  std::map<std::string, std::size_t> records_;  // indexes into the manifest's images
};

// Where the sessions lie: `session_dir` itself, or its place in an archive of either layout.
SessionDirPaths LocateSessionDir(const std::string& session_dir, const std::string& archive,
                                 const Notify& notify);

// The names of the sessions that hold sample files.
Words ListSessions(const SessionDirPaths& session_dir);

}  // namespace op::report
