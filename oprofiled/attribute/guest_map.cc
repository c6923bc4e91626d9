// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/attribute/guest_map.h"

#include <unistd.h>

#include <fmt/core.h>

namespace op {
namespace {

// Kernels from here up may have been moved. Unikernels lie below.
constexpr std::uint64_t kLinux32Start = 0xc0000000;

}  // namespace

// Offsets that would give away where KASLR has put the kernel or its modules are stored as 0.
KernelLocation GuestMap::Entry::Locate(Mode mode, std::uint64_t address) const {
  if (mode == Mode::kUser) return {{apps.get(), address}, Layer::kApps};

  const bool in_linux = kLinuxImageArea.Contains(address);
  if (!text) {
    if (in_linux && linux_start)
      return {{kernel.get(), address - *linux_start + kLinuxLinkAddress}};
    return {{kernel.get(), address < kLinux32Start ? address : 0}};
  }
  std::uint64_t start = text->start;
  if (kLinuxImageArea.Contains(text->start) && in_linux && is_linux) {
    if (!linux_start) return {{unplaced.get(), 0}};
    start = *linux_start + text->start % kKaslrStep;
  }
  if (address - start < text->size()) return {{kernel.get(), address - start}};
  return {{modules.get(), 0}, Layer::kModules};
}

KernelLocation GuestMap::Entry::LocateByMode(Mode mode) const {
  if (mode == Mode::kUser) return {{apps.get(), 0}, Layer::kApps};
  return {{text ? unplaced.get() : kernel.get(), 0}};
}

GuestMap::GuestMap(const GuestList& list, Notify notify) : notify_(std::move(notify)) {
  std::map<std::string, GivenImage> by_path;
  for (const auto& [guest, path] : list.images) {
    if (::access(path.c_str(), F_OK) != 0) {
      notify_(fmt::format("Image {} for passive domain {} not found.", path, guest));
      continue;
    }
    try {
      if (!by_path.contains(path)) {
        const KernelImage kernel = ReadKernelImage(path);
        if (kernel.text.start >= kLinux32Start && !kLinuxImageArea.Contains(kernel.text.start)) {
          notify_(path +
                  " is no x86-64 Linux: its symbols are right only if it runs at its addresses.");
        }
        std::shared_ptr<Image> image = NewSnapshotImage("kernel", kernel);
        image->path = path;
        by_path[path] = {kernel.text, kernel.Find("_stext").has_value(), std::move(image)};
      }
      images_[guest] = by_path[path];
    } catch (const Error& error) {
      notify_(fmt::format("Passive domain {} gets no symbols: {}.", guest, error.Describe()));
    }
  }
}

// An image given for an id was meant for the guest that had it at the time.
const GuestMap::GivenImage* GuestMap::ImageFor(const Guest& guest) const {
  for (const auto& [entry, image] : images_) {
    if (NamesGuest(entry, guest.id_was_reused ? kHost : guest.id, guest.name)) return &image;
  }
  const auto for_all = images_.find(std::string(GuestList::kAll));
  return for_all != images_.end() ? &for_all->second : nullptr;
}

GuestMap::Entry& GuestMap::Add(const Guest& guest, std::string_view source) {
  if (Entry* const known = Find(guest.id); known != nullptr && known->domain->uuid == guest.uuid &&
                                           known->sources.emplace(source).second) {
    return *known;
  }
  Entry entry{
      .domain = std::make_shared<const Manifest::Domain>(Manifest::Domain{
          guest.id, guest.name, guest.uuid, guest.type, "", std::string(source), guest.vcpus})};
  const auto row = [&](std::string_view name) {
    return NewBucket(fmt::format("domain{}-{}", guest.id, name), entry.domain);
  };
  entry.apps = row("apps");
  entry.modules = row("modules");
  entry.unplaced = row("kernel-unknown");
  entry.kernel = row("kernel");
  if (const GivenImage* const given = ImageFor(guest)) {
    entry.text = given->text;
    entry.is_linux = given->is_linux;
    entry.kernel = NewAlias(entry.kernel->name.name, entry.domain, *given->image);
  }
  entry.sources.emplace(source);
  return guests_[guest.id] = std::move(entry);
}

void GuestMap::Remove(std::uint32_t id, std::string_view source) {
  Entry* const guest = Find(id);
  if (guest != nullptr && guest->sources.erase(std::string(source)) != 0 && guest->sources.empty())
    guests_.erase(id);
}

GuestMap::Entry* GuestMap::Find(std::uint32_t id) {
  const auto found = guests_.find(id);
  return found != guests_.end() ? &found->second : nullptr;
}

}  // namespace op
