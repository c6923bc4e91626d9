// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xen/hypervisor.h"

#include <dlfcn.h>

#include <cerrno>

#include "libop/base/error.h"
#include "libop/base/installation.h"

namespace op {

std::unique_ptr<Hypervisor> LoadHypervisor() {
  const std::string remedy = "install oprofile-ng's Xen plug-in, built for the running Xen release";
  // It is never unloaded: its code must outlive the object.
  void* const plugin = ::dlopen(InstalledPlugin("xenctrl.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = plugin != nullptr ? ::dlsym(plugin, "OpOpenHypervisor") : nullptr;
  if (entry == nullptr)
    throw Error(std::string("cannot sample Xen guests: ") + ::dlerror(), remedy);

  Hypervisor* opened = nullptr;
  const int cause =
      reinterpret_cast<decltype(&OpOpenHypervisor)>(entry)(Hypervisor::kInterfaceVersion, &opened);
  if (cause != 0) {
    throw SystemError(cause, "cannot reach Xen",
                      cause == EPROTO ? remedy : "run as root, with the xen-privcmd module loaded");
  }
  return std::unique_ptr<Hypervisor>(opened);
}

}  // namespace op
