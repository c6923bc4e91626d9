// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "libop/base/error.h"
#include "libop/session/system_paths.h"
#include "libop/settings/settings.h"

namespace op {

// daemonrc holds the settings in force. What changes while a daemon runs waits in daemonrc_new.
// Only root can read either, so a copy for users is kept in the run folder. Methods throw Error.
class SavedSettings {
 public:
  // With no daemon running, root brings the waiting changes into force.
  SavedSettings(SystemPaths paths, bool daemon_is_running);

  // Both have a session directory.
  Settings InForce(const Notify& notify) const;
  Settings Latest(const Notify& notify) const;

  void Save(const Settings& settings) const;
  // Refreshes the users' copy, which a reboot removes.
  void Publish(Settings settings) const;

 private:
  Settings Read(const fs::path& path) const;

  SystemPaths paths_;
  bool daemon_is_running_;
};

}  // namespace op
