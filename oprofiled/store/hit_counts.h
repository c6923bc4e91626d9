// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <vector>

namespace op {

// Adds up samples by key and row, so that memory grows with distinct addresses and not with time.
class HitCounts {
 public:
  struct Hit {
    std::uint64_t key;
    std::uint32_t weight;
    std::uint32_t row;
  };

  // Returns whether that took a new hit. One whose weight would wrap is followed by another.
  bool Add(std::uint64_t key, std::uint32_t weight, std::uint32_t row) {
    Hit& slot = SlotFor({key, weight, row});
    const bool is_new = slot.weight == 0 && weight != 0;
    slot = {key, slot.weight + weight, row};
    if (is_new && ++used_ > slots_.size() / 2) Grow();
    return is_new;
  }

  // In no order.
  std::vector<Hit> Hits() const;

 private:
  Hit& SlotFor(const Hit& hit) {
    const std::uint64_t mixed =
        (hit.key ^ (hit.key >> 29) ^ (std::uint64_t{hit.row} << 40)) * 0x9e3779b97f4a7c15;
    for (std::size_t place = (mixed >> 32) * slots_.size() >> 32;; ++place) {
      Hit& slot = slots_[place & (slots_.size() - 1)];
      if (slot.weight == 0) return slot;
      if (slot.key == hit.key && slot.row == hit.row && hit.weight <= ~slot.weight) return slot;
    }
  }
  void Grow();

  // A power of two of them. Those with no weight, at least half, are free.
  std::vector<Hit> slots_ = std::vector<Hit>(8);
  std::size_t used_ = 0;
};

}  // namespace op
