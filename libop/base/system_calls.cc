// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/system_calls.h"

#include <linux/memfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace op {
namespace {

// Since Linux 5.1 a new call has one number everywhere, but for an offset on Alpha and MIPS, whose
// systems all have headers that are new enough.
#ifdef __NR_openat2
constexpr long kFsopen = __NR_fsopen;
constexpr long kFsconfig = __NR_fsconfig;
constexpr long kFsmount = __NR_fsmount;
constexpr long kPidfdOpen = __NR_pidfd_open;
constexpr long kOpenat2 = __NR_openat2;
#else
constexpr long kFsopen = 430;
constexpr long kFsconfig = 431;
constexpr long kFsmount = 432;
constexpr long kPidfdOpen = 434;
constexpr long kOpenat2 = 437;
#endif

UniqueFd Owned(long result) { return UniqueFd(static_cast<int>(result)); }

}  // namespace

UniqueFd NewMemoryFile(const char* name) {
  return Owned(::syscall(__NR_memfd_create, name, MFD_CLOEXEC));
}

UniqueFd OpenProcessHandle(pid_t pid) { return Owned(::syscall(kPidfdOpen, pid, 0)); }

UniqueFd OpenWithoutLinks(int folder, const char* path, int flags) {
  constexpr std::uint64_t kResolveNoSymlinks = 0x04;
  struct {
    std::uint64_t flags, mode, resolve;
  } how{static_cast<unsigned>(flags), 0, kResolveNoSymlinks};
  return Owned(::syscall(kOpenat2, folder, path, &how, sizeof how));
}

UniqueFd MountPrivately(const char* type) {
  constexpr unsigned kCloseOnExec = 1;
  constexpr unsigned kCreate = 6;
  const UniqueFd context = Owned(::syscall(kFsopen, type, kCloseOnExec));
  if (!context || ::syscall(kFsconfig, context.get(), kCreate, nullptr, nullptr, 0) != 0) return {};
  return Owned(::syscall(kFsmount, context.get(), kCloseOnExec, 0));
}

}  // namespace op
