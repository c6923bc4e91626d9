// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/daemon/rotation.h"

#include <fmt/core.h>

#include "libop/base/text.h"
#include "oprofiled/store/snapshot_trim.h"

namespace op {
namespace {

// Holds the time of saving. A session without it is somebody's own, and is never deleted.
constexpr const char* kRotatedMark = "rotated";

// In UTC, which has no hour twice, and without colons, which scp and tar take for a host's name.
std::string SessionNameAt(std::time_t time) {
  std::tm fields{};
  std::string name(32, '\0');
  name.resize(std::strftime(name.data(), name.size(), "%FT%H-%M-%SZ", ::gmtime_r(&time, &fields)));
  return name;
}

bool IsNameOfATime(const std::string& name) {
  std::tm fields{};
  return ::strptime(name.c_str(), "%FT%H-%M-%SZ", &fields) != nullptr &&
         SessionNameAt(::timegm(&fields)) == name;
}

Directory MetaOf(const Directory& sessions, const std::string& name) {
  return sessions.Subdirectory(SessionPaths{name}.meta().string(), Directory::Missing::kFail);
}

}  // namespace

void Rotation::Step(Recorder& recorder, std::time_t now) {
  if (retention_.rotate == 0) return;
  const std::time_t number = now / retention_.rotate;
  if (std::exchange(period_number_, number) == number) return;
  if (began_ == 0) {
    began_ = now;
    return;
  }
  try {
    // First, as that may be what frees a full disk.
    const Directory sessions =
        recorder.store().session_dir().Subdirectory("samples", Directory::Missing::kCreate);
    if (retention_.keep != 0) DeleteOldSessions(sessions, now);
    // A clock that was set back can bring a name round again.
    while (sessions.Has(SessionNameAt(began_))) ++began_;
    const std::string name = SessionNameAt(began_);
    const bool is_saved = recorder.Save(name);
    began_ = now;
    if (is_saved && sessions.Has(SessionPaths{name}.meta().string())) {
      MetaOf(sessions, name).ReplaceFile(kRotatedMark, fmt::format("{}\n", now));
      TrimSnapshots(sessions.Subdirectory(name, Directory::Missing::kFail));
    }
  } catch (const Error& error) {
    notify_("Cannot rotate the session: " + error.Describe());
  }
}

void Rotation::DeleteOldSessions(const Directory& sessions, std::time_t now) const {
  constexpr std::size_t kMaxMarkSize = 64;
  // What is half deleted must not look like a session.
  const std::string trash = ".expired";
  for (const std::string& name : sessions.List()) {
    try {
      if (!IsNameOfATime(name) || !sessions.Has(SessionPaths{name}.meta().string())) continue;
      const std::string mark = MetaOf(sessions, name).Read(kRotatedMark, kMaxMarkSize).value_or("");
      if (ParseNumber<std::time_t>(Trim(mark)).value_or(now) >= now - retention_.keep) continue;
      sessions.Remove(trash);
      sessions.Move(name, sessions, trash);
      sessions.Remove(trash);
      notify_(fmt::format("Deleted session:{}, which is older than --keep.", name));
    } catch (const Error& error) {
      notify_("Cannot delete an old session: " + error.Describe());
    }
  }
}

}  // namespace op
