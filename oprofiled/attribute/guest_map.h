// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "libop/base/error.h"
#include "libop/session/guest_list.h"
#include "oprofiled/attribute/kernel_map.h"
#include "oprofiled/attribute/xen_map.h"
#include "oprofiled/source/sample.h"

namespace op {

// Files a guest's samples under Xenoprof's row names: domainN-apps, -kernel and -modules.
class GuestMap {
 public:
  struct Entry {
    DomainPtr domain;
    ImagePtr apps, kernel, modules, unplaced;
    std::optional<AddressRange> text;          // in its image, if it has one
    bool is_linux = false;                     // by its image
    std::optional<std::uint64_t> linux_start;  // where its kernel runs, once that is known
    XenMap::Rows xen;
    std::set<std::string> sources;  // that are watching it

    // Neither takes Mode::kHypervisor.
    KernelLocation Locate(Mode mode, std::uint64_t address) const;
    KernelLocation LocateByMode(Mode mode) const;
  };

  // Reads the images. One that cannot be used is a warning: its guest has no symbols.
  GuestMap(const GuestList& list, Notify notify);

  Entry& Add(const Guest& guest, std::string_view source);
  void Remove(std::uint32_t id, std::string_view source);
  Entry* Find(std::uint32_t id);
  const auto& all() const { return guests_; }

 private:
  struct GivenImage {
    AddressRange text;
    bool is_linux = false;
    ImagePtr image;
  };

  const GivenImage* ImageFor(const Guest& guest) const;

  Notify notify_;
  std::map<std::string, GivenImage> images_;  // by guest, as the user named it
  std::map<std::uint32_t, Entry> guests_;
};

}  // namespace op
