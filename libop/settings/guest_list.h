// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/error.h"

namespace op {

// The guests to sample from outside, and their kernels' symbols. A guest is given by its id, by its
// name, or as "all". After a minus sign, an id or a name leaves that guest out.
struct GuestList {
  static constexpr std::string_view kAll = "all";

  std::vector<std::string> guests;
  std::map<std::string, std::string> images;  // by guest, as given
  std::vector<std::string> left_out;

  bool Selects(std::uint32_t id, std::string_view name) const;
};

// Whether an entry of a list means this guest. A number is always an id.
bool NamesGuest(std::string_view entry, std::uint32_t id, std::string_view name);

// Throws Error if the list names a guest that is not among `names`, which are by id.
void CheckGuestsExist(const GuestList& list, const std::map<std::uint32_t, std::string>& names,
                      const Notify& notify);

// From --passive-domains and --passive-images, whose items are FILE, paired by position, or
// GUEST=FILE. Throws Error.
GuestList ParseGuestList(std::string_view domains, std::string_view images);

// From the file of Xenoprof's --xen-passive-setup: a line "ID KERNEL START,END XEN" for each guest.
GuestList ParsePassiveSetup(std::string_view text, const std::string& file_name);

}  // namespace op
