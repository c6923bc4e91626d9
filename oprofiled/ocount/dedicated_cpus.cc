// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/ocount/dedicated_cpus.h"

#include <algorithm>
#include <set>

namespace op {

CpusByDomain FindOwnCpus(Hypervisor& xen, const std::vector<Hypervisor::Domain>& guests,
                         std::uint32_t cpus) {
  CpusByDomain allowed;
  std::vector<unsigned> users(cpus);
  for (const Hypervisor::Domain& guest : guests) {
    std::set<std::uint32_t> its;
    for (std::uint32_t vcpu = 0; vcpu < guest.vcpus; ++vcpu) {
      std::vector<std::uint32_t> affinity;
      if (xen.ReadAffinity(guest.id, vcpu, affinity) != 0) return {};
      std::erase_if(affinity, [&](std::uint32_t cpu) { return cpu >= cpus; });
      its.insert(affinity.begin(), affinity.end());
      if (its.size() == cpus) return {};  // as on most hosts, which so cost one call
    }
    for (const std::uint32_t cpu : its) ++users[cpu];
    allowed[guest.id] = {its.begin(), its.end()};
  }
  std::erase_if(allowed, [&](const auto& guest) {
    return guest.second.empty() ||
           std::ranges::any_of(guest.second, [&](std::uint32_t cpu) { return users[cpu] > 1; });
  });
  return allowed;
}

std::uint64_t TimeOfDom0On(Hypervisor& xen, const std::vector<std::uint32_t>& cpus) {
  std::uint64_t time = 0;
  for (const std::uint32_t cpu : cpus) {
    if (Hypervisor::Vcpu vcpu; xen.ReadVcpu(0, cpu, vcpu) == 0) time += vcpu.cpu_time;
  }
  return time;
}

}  // namespace op
