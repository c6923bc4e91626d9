// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "libop/base/file_lock.h"
#include "oprofiled/source/xen/hypervisor.h"
#include "oprofiled/source/xen/xenoprof_abi.h"

namespace op {

// The right to use xenoprof. An `init` while counters are reserved breaks xenoprof until the host
// reboots, so it is sent only under this lock, and only after undoing what a crash may have left.
class XenoprofLock {
 public:
  // `folder` must be the same for every profiler on the machine. Throws Error if one has the lock.
  explicit XenoprofLock(const fs::path& folder);

  // Whether Xen was armed and not yet released, by this process or by one that died.
  void NoteArmed(bool armed) const;

 private:
  Directory folder_;
  FileLock lock_;
};

// Takes Xen back to its idle state from any other, if no rings are mapped.
void ReleaseXenoprof(Hypervisor& xen, const XenoprofLock& lock);

// Xen's counters, set up for dom0 and some passive guests, with their rings mapped.
class XenoprofSession {
 public:
  struct Refusal {
    std::uint32_t domain;
    int cause;
  };
  struct Visitor {
    std::function<void(std::uint32_t domain, std::uint32_t vcpu, const xenoprof::Entry&)> on_sample;
    std::function<void(std::uint32_t domain, std::uint32_t vcpu, std::uint64_t count)> on_lost;
  };

  // Throws Error, and leaves Xen idle.
  XenoprofSession(Hypervisor& xen, const XenoprofLock& lock,
                  std::span<const xenoprof::Counter> counters,
                  std::span<const std::uint32_t> passive_domains);
  XenoprofSession(const XenoprofSession&) = delete;
  XenoprofSession& operator=(const XenoprofSession&) = delete;
  ~XenoprofSession();

  // The guests that Xen would not take.
  const std::vector<Refusal>& refusals() const { return refusals_; }

  void Start();
  void Stop();
  // dom0 is domain 0.
  void Drain(const Visitor& visitor);

 private:
  struct Ring {
    std::uint32_t domain;
    std::span<std::byte> bytes;
    std::uint64_t lost;  // its total when last read
  };

  void Arm(std::span<const xenoprof::Counter> counters,
           std::span<const std::uint32_t> passive_domains);
  void Map(std::uint32_t domain, const xenoprof::Rings& rings);
  void Release();

  Hypervisor& xen_;
  const XenoprofLock& lock_;
  std::vector<std::span<std::byte>> mappings_;
  std::vector<Ring> rings_;
  std::vector<Refusal> refusals_;
};

}  // namespace op
