// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xen/xenoprof_session.h"

#include <algorithm>
#include <atomic>
#include <cerrno>

#include <fmt/core.h>

#include "libop/base/bytes.h"
#include "libop/session/system_paths.h"

namespace op {
namespace {

using xenoprof::Op;

// Xen cuts this down to 32 pages for the domain, and keeps the first size for the domain's life.
constexpr std::int32_t kEntriesWanted = 8192;

FileLock TakeLock(const Directory& folder) {
  std::optional<FileLock> lock = FileLock::Take(folder, "xenoprof.lock");
  if (!lock) throw Error("another profiler is using xenoprof", "end it with opcontrol --shutdown");
  return std::move(*lock);
}

int Try(Hypervisor& xen, Op op, std::span<std::byte> argument = {}) {
  return xen.CallXenoprof(static_cast<int>(op), argument);
}

template <typename T>
std::span<std::byte> BytesOf(T& argument) {
  return std::as_writable_bytes(std::span(&argument, 1));
}

void Call(Hypervisor& xen, Op op, std::span<std::byte> argument = {}) {
  const int cause = Try(xen, op, argument);
  if (cause == 0) return;
  if (cause == ENOSYS) {
    throw Error("this Xen has no xenoprof, or dom0 is not PV",
                "Xen has it by default up to 4.17, and with CONFIG_XENOPROF up to 4.21");
  }
  if (cause == ENODEV) throw Error("xenoprof does not support this CPU");
  throw SystemError(cause, fmt::format("xenoprof refused operation {}", static_cast<int>(op)),
                    cause == EBUSY ? "boot Xen without the options vpmu and watchdog" : "");
}

template <typename T>
T Shared(T& field) {
  return std::atomic_ref(field).load(std::memory_order_acquire);
}

xenoprof::RingHeader& HeaderOf(std::span<std::byte> ring) {
  return *reinterpret_cast<xenoprof::RingHeader*>(ring.data());
}

}  // namespace

XenoprofLock::XenoprofLock(const fs::path& folder)
    : folder_(Directory::Open(folder, Directory::Missing::kCreate)), lock_(TakeLock(folder_)) {}

void XenoprofLock::NoteArmed(bool armed) const {
  const std::string name = SystemPaths::XenoprofNote().filename().string();
  if (armed) {
    folder_.ReplaceFile(name, "");
  } else {
    ::unlinkat(folder_.fd(), name.c_str(), 0);
  }
}

// Xen refuses each step that does not apply, and that is as it should be.
void ReleaseXenoprof(Hypervisor& xen, const XenoprofLock& lock) {
  for (const Op op :
       {Op::kStop, Op::kDisableVirq, Op::kReleaseCounters, Op::kResetPassiveList, Op::kShutdown}) {
    Try(xen, op);
  }
  lock.NoteArmed(false);
}

XenoprofSession::XenoprofSession(Hypervisor& xen, const XenoprofLock& lock,
                                 std::span<const xenoprof::Counter> counters,
                                 std::span<const std::uint32_t> passive_domains)
    : xen_(xen), lock_(lock) {
  ReleaseXenoprof(xen_, lock_);
  lock_.NoteArmed(true);
  try {
    Arm(counters, passive_domains);
  } catch (const Error&) {
    Release();
    throw;
  }
}

XenoprofSession::~XenoprofSession() { Release(); }

void XenoprofSession::Arm(std::span<const xenoprof::Counter> counters,
                          std::span<const std::uint32_t> passive_domains) {
  xenoprof::Init init;
  Call(xen_, Op::kInit, BytesOf(init));
  if (init.is_primary == 0) throw Error("only dom0 can start xenoprof");
  std::vector<xenoprof::Counter> all(static_cast<std::size_t>(std::max(init.counters, 0)));
  for (const xenoprof::Counter& counter : counters) {
    if (counter.index >= all.size()) {
      throw Error(fmt::format("xenoprof has only {} counters", all.size()), "choose fewer events");
    }
    all[counter.index] = counter;
  }

  // Only an active domain can give its rings back, so nothing may fail between these.
  xenoprof::Rings own{.entries_wanted = kEntriesWanted};
  std::uint16_t dom0 = 0;
  Call(xen_, Op::kResetActiveList);
  Call(xen_, Op::kGetBuffer, BytesOf(own));
  Call(xen_, Op::kSetActive, BytesOf(dom0));
  Map(0, own);

  for (const std::uint32_t domain : passive_domains) {
    xenoprof::Passive passive{static_cast<std::uint16_t>(domain), kEntriesWanted};
    if (const int cause = Try(xen_, Op::kSetPassive, BytesOf(passive)); cause != 0) {
      refusals_.push_back({domain, cause});
    } else {
      Map(domain, {0, passive.count, passive.stride, passive.machine_address});
    }
  }

  Call(xen_, Op::kReserveCounters);
  // Xen remembers the last profiler's counters, so the unused ones are set too.
  for (std::uint32_t index = 0; index < all.size(); ++index) {
    all[index].index = index;
    Call(xen_, Op::kCounter, BytesOf(all[index]));
  }
  Call(xen_, Op::kSetupEvents);
  Call(xen_, Op::kEnableVirq);
}

void XenoprofSession::Map(std::uint32_t domain, const xenoprof::Rings& rings) {
  const auto stride = static_cast<std::size_t>(rings.stride);
  const auto count = static_cast<std::size_t>(rings.count);
  if (rings.count <= 0 || rings.stride <= 0 || stride < sizeof(xenoprof::RingHeader)) {
    throw Error("xenoprof described impossible buffers");
  }
  std::span<std::byte> mapping;
  const int cause =
      xen_.MapOwnFrames(rings.machine_address / kGuestPageSize,
                        (stride * count + kGuestPageSize - 1) / kGuestPageSize, mapping);
  if (cause != 0) throw SystemError(cause, "cannot map xenoprof's buffers");
  mappings_.push_back(mapping);
  for (std::size_t index = 0; index < count; ++index) {
    const std::span<std::byte> ring = Slice(mapping, index * stride, stride);
    rings_.push_back({domain, ring, Shared(HeaderOf(ring).lost_samples)});
  }
}

// Xen shares no ring again while an old mapping of it exists.
void XenoprofSession::Release() {
  Stop();
  rings_.clear();
  for (const std::span<std::byte> mapping : std::exchange(mappings_, {})) xen_.Unmap(mapping);
  ReleaseXenoprof(xen_, lock_);
}

void XenoprofSession::Start() { Call(xen_, Op::kStart); }

void XenoprofSession::Stop() { Try(xen_, Op::kStop); }

void XenoprofSession::Drain(const Visitor& visitor) {
  for (Ring& ring : rings_) {
    xenoprof::RingHeader& header = HeaderOf(ring.bytes);
    const Bytes entries = ring.bytes.subspan(sizeof header);
    const std::size_t size = entries.size() / sizeof(xenoprof::Entry);
    const std::uint32_t head = Shared(header.head);
    if (head >= size || header.tail >= size) continue;
    for (std::size_t at = header.tail; at != head; at = (at + 1) % size) {
      visitor.on_sample(ring.domain, header.vcpu,
                        Load<xenoprof::Entry>(entries, at * sizeof(xenoprof::Entry)));
    }
    std::atomic_ref(header.tail).store(head, std::memory_order_release);

    const std::uint64_t lost = Shared(header.lost_samples);
    if (lost > ring.lost) visitor.on_lost(ring.domain, header.vcpu, lost - ring.lost);
    ring.lost = lost;
  }
}

}  // namespace op
