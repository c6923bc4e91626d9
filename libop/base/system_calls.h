// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include "libop/base/unique_fd.h"

// Calls that the C library or the kernel's headers of RHEL 8 and XCP-ng lack. Each gives no
// descriptor if it fails, as it does on a kernel without it, and leaves the cause in errno.
namespace op {

// memfd_create
UniqueFd NewMemoryFile(const char* name);
// pidfd_open
UniqueFd OpenProcessHandle(pid_t pid);
// openat2 with RESOLVE_NO_SYMLINKS
UniqueFd OpenWithoutLinks(int folder, const char* path, int flags);
// fsopen and fsmount: a mount that is attached nowhere, and so changes nothing for others
UniqueFd MountPrivately(const char* type);

}  // namespace op
