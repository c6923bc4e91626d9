// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/hit_counts.h"

#include <algorithm>

namespace op {

std::vector<HitCounts::Hit> HitCounts::Hits() const {
  std::vector<Hit> hits;
  hits.reserve(used_);
  std::ranges::copy_if(slots_, std::back_inserter(hits),
                       [](const Hit& hit) { return hit.weight != 0; });
  return hits;
}

void HitCounts::Grow() {
  const std::vector<Hit> hits = Hits();
  slots_.assign(slots_.size() * 2, {});
  for (const Hit& hit : hits) {
    Hit& slot = SlotFor(hit);
    slot = {hit.key, slot.weight + hit.weight, hit.row};
  }
}

}  // namespace op
