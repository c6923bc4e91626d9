// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cerrno>
#include <span>
#include <string>

#include "libop/base/error.h"
#include "oprofiled/source/xenoprof/abi.h"
#include "oprofiled/xen/hypervisor.h"

namespace op::xenoprof {

template <typename T>
std::span<std::byte> BytesOf(T& argument) {
  return std::as_writable_bytes(std::span(&argument, 1));
}

// Gives 0 or an errno value.
inline int Try(Hypervisor& xen, Op op, std::span<std::byte> argument = {}) {
  return xen.CallXenoprof(static_cast<int>(op), argument);
}

inline Error Refusal(Op op, int cause) {
  if (cause == ENOSYS) {
    return Error(
        "this Xen has no xenoprof, or dom0 is not PV",
        "build Xen (up to 4.21) with CONFIG_XENOPROF and boot it with dom0=pv, or use vpmu");
  }
  if (cause == EPERM) {
    return Error("this domain may not call xenoprof",
                 "in a guest, load oprofile.ko; in dom0, turn off the kernel's lockdown, or allow "
                 "it in Xen's XSM policy");
  }
  if (cause == ENODEV) return Error("xenoprof does not support this CPU");
  return SystemError(cause, "xenoprof refused operation " + std::to_string(static_cast<int>(op)),
                     cause == EBUSY ? "boot Xen without the option vpmu" : "");
}

// Throws Error.
inline void Call(Hypervisor& xen, Op op, std::span<std::byte> argument = {}) {
  if (const int cause = Try(xen, op, argument)) throw Refusal(op, cause);
}

// What Xen answers to an operation that does not exist, which changes nothing in any domain: 0 if
// xenoprof is there, ENOSYS if not, and EPERM if this kernel's privcmd passes no hypercalls on.
inline int Probe(Hypervisor& xen) {
  const int cause = xen.CallXenoprof(-1, {});
  return cause == EINVAL ? 0 : cause;
}

}  // namespace op::xenoprof
