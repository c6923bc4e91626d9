// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/settings/guest_list.h"

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace op {
namespace {

// In C notation, as Xenoprof's driver read them.
std::optional<std::uint32_t> IdOf(std::string_view entry) {
  return ParseNumber<std::uint32_t>(entry, 0);
}

void AddGuest(GuestList& list, const std::string& entry) {
  if (IdOf(entry) == 0u) {
    throw Error("domain 0 cannot be a passive domain", "leave it out: it is always profiled");
  }
  if (std::ranges::count(list.guests, entry) == 0) list.guests.push_back(entry);
}

}  // namespace

bool NamesGuest(std::string_view entry, std::uint32_t id, std::string_view name) {
  const std::optional<std::uint32_t> wanted = IdOf(entry);
  return wanted ? *wanted == id : entry == name;
}

bool GuestList::Selects(std::uint32_t id, std::string_view name) const {
  const auto names_it = [&](const std::string& entry) { return NamesGuest(entry, id, name); };
  return (std::ranges::count(guests, kAll) != 0 || std::ranges::any_of(guests, names_it)) &&
         std::ranges::none_of(left_out, names_it);
}

void CheckGuestsExist(const GuestList& list, const std::map<std::uint32_t, std::string>& names,
                      const Notify& notify) {
  const auto exists = [&](const std::string& entry, bool must_be_sampled) {
    return entry == GuestList::kAll || std::ranges::any_of(names, [&](const auto& guest) {
             return NamesGuest(entry, guest.first, guest.second) &&
                    (!must_be_sampled || list.Selects(guest.first, guest.second));
           });
  };
  for (const std::string& entry : list.guests) {
    if (exists(entry, false)) continue;
    std::vector<std::string> existing;
    existing.reserve(names.size());
    for (const auto& [id, name] : names) existing.push_back(fmt::format("{} ({})", id, name));
    throw Error(fmt::format("there is no domain \"{}\"", entry),
                existing.empty() ? "start it first: no guest is running"
                                 : "the guests are " + Join(existing, ", "));
  }
  for (const std::string& entry : list.left_out) {
    if (!exists(entry, false)) {
      notify(fmt::format("There is no domain \"{}\" now; it is left out if it comes.", entry));
    }
  }
  for (const auto& [entry, path] : list.images) {
    if (!exists(entry, true)) {
      notify(fmt::format("{} is for \"{}\", which is no passive domain now.", path, entry));
    }
  }
}

GuestList ParseGuestList(std::string_view domains, std::string_view images) {
  GuestList list;
  std::vector<std::string> entries;
  for (const std::string& entry : SplitList(domains)) {
    if (entry.size() > 1 && entry.starts_with('-')) {
      list.left_out.push_back(entry.substr(1));
    } else {
      AddGuest(list, entries.emplace_back(entry));
    }
  }
  if (!list.left_out.empty() && std::ranges::count(entries, GuestList::kAll) == 0) {
    throw Error(fmt::format("there is nothing to leave \"{}\" out of", list.left_out.front()),
                "write --passive-domains=all,-" + list.left_out.front());
  }

  std::vector<std::string> by_position;
  for (const std::string& item : SplitList(images)) {
    const std::size_t equals = item.find('=');
    if (equals != 0 && equals < item.find('/')) {
      list.images[item.substr(0, equals)] = AbsolutePath(item.substr(equals + 1)).string();
    } else {
      by_position.push_back(AbsolutePath(item).string());
    }
  }
  if (entries.empty() ? !list.images.empty() || !by_position.empty()
                      : !by_position.empty() && by_position.size() != entries.size()) {
    throw Error("# of passive domains and # of passive images doesn't match.",
                "give one image for each entry of --passive-domains, or write GUEST=FILE");
  }
  for (std::size_t index = 0; index < by_position.size(); ++index) {
    list.images.emplace(entries[index], by_position[index]);
  }
  return list;
}

GuestList ParsePassiveSetup(std::string_view text, const std::string& file_name) {
  GuestList list;
  for (const std::string_view line : SplitLines(text)) {
    const std::vector<std::string_view> words = SplitWords(line);
    if (words.empty() || words[0].starts_with('#')) continue;
    if (words.size() != 4 || !IdOf(words[0])) {
      throw Error(fmt::format("{} has a damaged line: \"{}\"", file_name, line.substr(0, 80)),
                  "write ID KERNEL START,END XEN");
    }
    const std::string id(words[0]);
    AddGuest(list, id);
    // A guest with no image has the empty range. Otherwise the image itself gives the range.
    if (words[2] != "0,0") list.images[id] = AbsolutePath(std::string(words[1])).string();
  }
  return list;
}

}  // namespace op
