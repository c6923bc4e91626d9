// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xen/guest_tracker.h"

#include <algorithm>
#include <cerrno>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

// A guest is named after it is created, and renamed when it has migrated.
constexpr std::chrono::seconds kNameCheckInterval(1);
constexpr std::size_t kMaxNameLength = 128;

std::string UuidOf(const Hypervisor::Domain& domain) {
  std::string text = ToHex(domain.uuid);
  for (const std::size_t dash : {8u, 13u, 18u, 23u}) text.insert(dash, "-");
  return text;
}

const char* TypeName(Hypervisor::DomainType type) {
  if (type == Hypervisor::DomainType::kPv) return "pv";
  return type == Hypervisor::DomainType::kPvh ? "pvh" : "hvm";
}

}  // namespace

GuestTracker::GuestTracker(Hypervisor& xen, GuestList list, const Notify& notify)
    : xen_(xen), list_(std::move(list)) {
  std::map<std::uint32_t, std::string> names;
  std::vector<std::string> existing;
  for (const Hypervisor::Domain& domain : LiveDomains()) {
    names[domain.id] = xen_.NameOf(domain.id);
    existing.push_back(fmt::format("{} ({})", domain.id, names[domain.id]));
  }
  const auto is_sampled = [&](const std::string& entry) {
    return entry == GuestList::kAll || std::ranges::any_of(names, [&](const auto& guest) {
             return NamesGuest(entry, guest.first, guest.second) &&
                    list_.Selects(guest.first, guest.second);
           });
  };
  for (const std::string& entry : list_.guests) {
    if (is_sampled(entry)) continue;
    throw Error(fmt::format("there is no domain \"{}\"", entry),
                existing.empty() ? "start it first: no guest is running"
                                 : "the guests are " + Join(existing, ", "));
  }
  for (const auto& [entry, path] : list_.images) {
    if (!is_sampled(entry)) {
      notify(fmt::format("{} is for \"{}\", which is no passive domain now.", path, entry));
    }
  }
}

std::vector<Hypervisor::Domain> GuestTracker::LiveDomains() {
  std::vector<Hypervisor::Domain> domains;
  if (const int cause = xen_.ListDomains(domains); cause != 0) {
    throw SystemError(cause, "cannot list Xen's domains",
                      cause == EACCES ? "rebuild the Xen plug-in for the running Xen release" : "");
  }
  std::erase_if(domains, [](const Hypervisor::Domain& domain) { return domain.dying; });
  return domains;
}

GuestTracker::Update GuestTracker::Poll(Clock::time_point now) {
  Update update;
  std::map<std::uint32_t, Known> previous;
  const std::vector<Hypervisor::Domain> live = LiveDomains();
  previous.swap(domains_);
  for (const Hypervisor::Domain& domain : live) {
    Known& known = domains_[domain.id];
    // A guest that is created again may keep its id and its UUID, but not its CPU time. Xen reads
    // that without a lock, so it can step back a little.
    const auto old = previous.find(domain.id);
    if (old != previous.end() && old->second.state.uuid == domain.uuid &&
        domain.cpu_time >= old->second.state.cpu_time / 2) {
      known = previous.extract(old).mapped();
    }
    known.state = domain;
    if (!known.selected) Consider(known, now, update);
    if (known.selected) update.present.push_back(domain);
  }
  for (const auto& [id, known] : previous) {
    if (known.selected) update.gone.push_back(id);
  }
  return update;
}

void GuestTracker::Consider(Known& known, Clock::time_point now, Update& update) {
  if (now < known.next_name_check) return;
  known.next_name_check = now + kNameCheckInterval;
  const Hypervisor::Domain& domain = known.state;
  const std::string name = xen_.NameOf(domain.id).substr(0, kMaxNameLength);
  const bool is_being_built = name.empty() && domain.cpu_time == 0;
  if (is_being_built || !list_.Selects(domain.id, name)) return;

  known.selected = true;
  const std::string uuid = UuidOf(domain);
  const bool reused = first_uuids_.try_emplace(domain.id, uuid).first->second != uuid;
  update.arrived.push_back({domain.id, name, uuid, TypeName(domain.type), domain.vcpus, reused});
}

}  // namespace op
