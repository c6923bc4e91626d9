// SPDX-License-Identifier: GPL-2.0-or-later
#include <dlfcn.h>

#include <cerrno>

#include <fmt/core.h>

#include "libop/base/error.h"
#include "libop/base/installation.h"
#include "oprofiled/xen/hypervisor.h"
#include "oprofiled/xen/pmu_tagger.h"
#include "oprofiled/xen/xen_store.h"

// Each of the libraries that only Xen needs is confined to a plug-in. A plug-in links nothing else
// of ours, and exports one function that makes an object.
namespace op {
namespace {

struct Plugin {
  const char* file;
  const char* entry;  // returns 0 or an errno value: EPROTO if the versions differ
  const char* purpose;
  const char* remedy;  // for one that loads, and then fails
};

template <typename Interface>
std::unique_ptr<Interface> Open(const Plugin& plugin) {
  const std::string action = fmt::format("cannot {}", plugin.purpose);
  const std::string install =
      fmt::format("install oprofile-ng's plug-in {}, built for this system", plugin.file);
  // It is never unloaded: its code must outlive the object.
  void* const library = ::dlopen(InstalledPlugin(plugin.file).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library != nullptr ? ::dlsym(library, plugin.entry) : nullptr;
  if (entry == nullptr) throw Error(fmt::format("{}: {}", action, ::dlerror()), install);

  Interface* opened = nullptr;
  const int cause =
      reinterpret_cast<int (*)(int, Interface**)>(entry)(Interface::kInterfaceVersion, &opened);
  if (cause != 0) throw SystemError(cause, action, cause == EPROTO ? install : plugin.remedy);
  return std::unique_ptr<Interface>(opened);
}

}  // namespace

std::unique_ptr<Hypervisor> LoadHypervisor() {
  return Open<Hypervisor>({"xenctrl.so", "OpOpenHypervisor", "reach Xen",
                           "run as root, with the xen-privcmd module loaded"});
}

std::unique_ptr<XenStore> LoadXenStore() {
  return Open<XenStore>({"xenstore.so", "OpOpenXenStore", "reach xenstore",
                         "run as root, where there is a /dev/xen/xenbus"});
}

std::unique_ptr<PmuTagger> LoadPmuTagger() {
  return Open<PmuTagger>({"vpmu.so", "OpOpenPmuTagger", "prepare vpmu's BPF program",
                          "run as root, on a kernel with CONFIG_BPF_EVENTS, and with the variable "
                          "xenpmu_shared in its BTF"});
}

}  // namespace op
