// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>

#include "libop/base/file_lock.h"

namespace op {

// The right to change one thing in Xen, which one profiler on the machine has at a time. A note of
// the change outlives a crash, so that the next owner can undo it.
class XenClaim {
 public:
  // `folder` must be the same for every profiler. Throws Error if another has the claim.
  XenClaim(const fs::path& folder, std::string name);

  // The claim, unless a living profiler has it.
  static std::optional<XenClaim> IfFree(const fs::path& folder, const std::string& name);
  // The claim, if its last owner died and left a note.
  static std::optional<XenClaim> IfAbandoned(const fs::path& folder, const std::string& name);

  std::optional<std::string> Note() const;
  void SetNote(std::string_view text) const;
  void RemoveNote() const;

 private:
  Directory folder_;
  std::string name_;
  FileLock lock_;
};

}  // namespace op
