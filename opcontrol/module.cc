// SPDX-License-Identifier: GPL-2.0-or-later
#include "opcontrol/module.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <cerrno>

#include "libop/base/spawn.h"
#include "libop/base/unique_fd.h"
#include "libop/platform/machine.h"

namespace op {
namespace {

constexpr const char* kModule = "oprofile";

bool Modprobe(bool quietly) {
  const UniqueFd nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  const int messages = quietly && nowhere ? nowhere.get() : STDERR_FILENO;
  // sudo may leave sbin out of the PATH.
  const char* const program = ::access("/sbin/modprobe", X_OK) == 0 ? "/sbin/modprobe" : "modprobe";
  try {
    return AwaitExit(Spawn(program, {"modprobe", "-q", kModule}, "", messages, messages)) == 0;
  } catch (const SystemError&) {
    return false;
  }
}

}  // namespace

void LoadModuleFor(const Command& command, const Notify& notify) {
  const bool is_asked_for = command.action == Command::Action::kInit;
  if (!is_asked_for && !command.starts_daemon()) return;
  const Machine machine = ProbeMachine();
  if (machine.has_module || !(is_asked_for || machine.is_xen_pv)) return;
  const bool is_missed = is_asked_for && machine.is_xen_pv;
  if (!Modprobe(!is_missed) && is_missed) {
    notify(
        "The module oprofile.ko is not installed, or cannot be loaded. All works without it, but "
        "xenoprof's samples name no process, and a guest may be unable to join xenoprof.");
  }
}

void UnloadModule(const Notify& notify) {
  if (!ProbeMachine().has_module || ::syscall(SYS_delete_module, kModule, O_NONBLOCK) == 0) return;
  const int cause = errno;
  notify(cause == EWOULDBLOCK ? "The module oprofile.ko stays loaded: another profiler uses it."
                              : SystemError(cause, "cannot unload oprofile.ko").Describe());
}

}  // namespace op
