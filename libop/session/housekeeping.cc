// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/housekeeping.h"

#include <fmt/core.h>

#include "libop/base/error.h"
#include "libop/session/settings.h"

namespace op {
namespace {

using Missing = Directory::Missing;

// The folder of sessions, if it has a `current`.
std::optional<Directory> SessionsWithCurrent(const Directory& session_dir) {
  if (!session_dir.Has("samples")) return std::nullopt;
  Directory sessions = session_dir.Subdirectory("samples", Missing::kFail);
  if (!sessions.Has("current")) return std::nullopt;
  return sessions;
}

}  // namespace

FileLock LockSessionDir(const Directory& session_dir, std::chrono::milliseconds patience) {
  std::optional<FileLock> lock = FileLock::Take(session_dir, ".recording", patience);
  if (!lock) {
    throw Error("another profiler is recording into " + session_dir.path().string(),
                "end it, or choose another --session-dir");
  }
  return std::move(*lock);
}

void ResetSession(const Directory& session_dir) {
  const std::optional<Directory> sessions = SessionsWithCurrent(session_dir);
  if (!sessions) return;
  const Directory current = sessions->Subdirectory("current", Missing::kFail);
  // Each tree vanishes at once, so that no report sees half of it. Renaming needs no free space.
  const std::string trash = ".deleting";
  current.Remove(trash);
  for (const char* const part : {"{root}", "{kern}", "stats", "meta"}) {
    if (!current.Has(part)) continue;
    current.Move(part, current, trash);
    current.Remove(trash);
  }
}

bool SaveSession(const Directory& session_dir, const std::string& name) {
  CheckSessionName(name);
  if (session_dir.Has("samples/" + name)) {
    throw Error(
        fmt::format("session {}/samples/{} already exists", session_dir.path().string(), name),
        "choose another name, or remove it");
  }
  const std::optional<Directory> sessions = SessionsWithCurrent(session_dir);
  if (sessions) sessions->Move("current", *sessions, name);
  return sessions.has_value();
}

std::string NothingToSave(const fs::path& session_dir) {
  return SessionDirPaths{session_dir}.current().root.string() + " doesn't exist: nothing to save";
}

void CheckSessionName(const std::string& name) {
  if (name.find('/') != std::string::npos || name == "." || name == "..") {
    throw Error(fmt::format("Argument for --save, {}, cannot change directory.", name),
                "give a plain name");
  }
  CheckedText("--save", name);
}

}  // namespace op
