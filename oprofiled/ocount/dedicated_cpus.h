// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "oprofiled/xen/hypervisor.h"

namespace op {

using CpusByDomain = std::map<std::uint32_t, std::vector<std::uint32_t>>;

// The guests that are pinned to CPUs on which no other guest may run, with those CPUs. One that may
// run on all of the machine's `cpus` has none of its own, as dom0 must work somewhere.
CpusByDomain FindOwnCpus(Hypervisor& xen, const std::vector<Hypervisor::Domain>& guests,
                         std::uint32_t cpus);

// The nanoseconds that dom0 has run on those CPUs. Under vpmu its vCPU n is pinned to CPU n.
std::uint64_t TimeOfDom0On(Hypervisor& xen, const std::vector<std::uint32_t>& cpus);

}  // namespace op
