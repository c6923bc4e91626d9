// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/module_list.h"

#include <set>

namespace op {

std::vector<LoadedModule> ListModules(VirtualMemory& memory, const ModuleLayout& layout) {
  constexpr std::size_t kNameSize = 56;
  constexpr std::uint32_t kUnformed = 3;

  std::vector<LoadedModule> modules;
  std::set<std::uint64_t> seen = {0, layout.head};
  for (std::uint64_t link = memory.Get(layout.head);
       seen.size() < kMaxModules && seen.insert(link).second; link = memory.Get(link)) {
    const std::uint64_t address = link - layout.link;
    const std::uint64_t start = memory.Get(address + layout.code);
    const std::uint64_t end = start + memory.Get<std::uint32_t>(address + layout.code_size);
    if (memory.Get<std::uint32_t>(address + layout.state) != kUnformed && start < end &&
        kLinuxModuleArea.Contains(start) && kLinuxModuleArea.Contains(end)) {
      modules.push_back({address, memory.Text(address + layout.name, kNameSize), {start, end}});
    }
  }
  return modules;
}

}  // namespace op
