// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "oprofiled/resolve/kernel_map.h"

namespace op {

// The hypervisor's code. Xen has no KASLR.
class XenMap {
 public:
  // A domain's two rows for the time that Xen spends while it is the running one.
  struct Rows {
    ImagePtr known, unknown;
  };

  // For a recording that cannot see Xen.
  XenMap() = default;
  // From `image` if that is the running Xen's, and otherwise from /proc/xen/xensyms under `root`.
  XenMap(const std::string& image, const fs::path& root, const Notify& notify);

  Rows HostRows() const;
  Rows GuestRows(const DomainPtr& domain) const;
  KernelLocation Locate(const Rows& rows, std::uint64_t address) const;

 private:
  AddressRange text_;
  ImagePtr symbols_;  // with a snapshot
  bool is_given_file_ = false;
};

}  // namespace op
