// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <span>
#include <vector>

#include "oprofiled/source/xenoprof/own_rings.h"
#include "oprofiled/xen/active_domains.h"
#include "oprofiled/xen/claim.h"

namespace op {

// An `init` while counters are reserved breaks xenoprof until the host reboots. So it is sent only
// under this claim, and only after undoing what a crash may have left.
inline constexpr const char* kXenoprofClaim = "xenoprof";

// Takes Xen back to its idle state from any other, if no rings are mapped. `dismiss_guests` is
// called once Xen has stopped, which is when active guests can give their rings back.
void RecoverXenoprof(Hypervisor& xen, const XenClaim& claim,
                     const std::function<void()>& dismiss_guests);

// Xen's counters, set up for dom0 and some guests, with their rings mapped.
class XenoprofSession {
 public:
  struct Setup {
    std::vector<xenoprof::Counter> counters;
    std::uint32_t callgraph_depth = 0;
    ActiveDomains* active = nullptr;
  };

  // Throws Error, and leaves Xen idle.
  XenoprofSession(Hypervisor& xen, const XenClaim& claim, OwnRings& own, const Setup& setup,
                  std::span<const std::uint32_t> passive_domains);
  XenoprofSession(const XenoprofSession&) = delete;
  XenoprofSession& operator=(const XenoprofSession&) = delete;
  ~XenoprofSession();

  // Both by domain. Xen's reason for not taking a guest is an errno value.
  std::map<std::uint32_t, MappedRings>& passive_rings() { return passive_rings_; }
  const std::map<std::uint32_t, int>& refusals() const { return refusals_; }

  void Start();
  void Stop();

 private:
  void Arm(const Setup& setup, std::span<const std::uint32_t> passive_domains);
  void ListPassive(std::uint32_t domain);
  void SetCounters(std::span<const xenoprof::Counter> counters, std::int32_t available);
  void Release();

  Hypervisor& xen_;
  const XenClaim& claim_;
  OwnRings& own_;
  ActiveDomains* active_;
  std::map<std::uint32_t, MappedRings> passive_rings_;
  std::map<std::uint32_t, int> refusals_;
};

}  // namespace op
