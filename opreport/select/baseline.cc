// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/baseline.h"

#include <algorithm>

namespace op::report {

// A recorder only adds nodes at the end, and only raises counts.
void Baseline::Subtract(const std::string& file, std::vector<SampleNode>& nodes) {
  present_[file] = nodes;
  const std::vector<SampleNode>& before = last_[file];
  const auto has_grown = [](const SampleNode& old, const SampleNode& now) {
    return old.key == now.key && old.count <= now.count;
  };
  if (std::ranges::mismatch(before, nodes, has_grown).in1 != before.end()) return;
  for (std::size_t index = 0; index < before.size(); ++index)
    nodes[index].count -= before[index].count;
  std::erase_if(nodes, [](const SampleNode& node) { return node.count == 0; });
}

}  // namespace op::report
