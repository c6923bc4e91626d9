// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "opreport/profile/symbol_profile.h"

namespace op::report {

// In the order in which they settle what the chosen keys leave equal.
enum class SortKey : std::uint8_t { kSample, kImage, kApplication, kSymbol, kDebug, kAddress };

// By its name in --sort. Throws Error.
SortKey ParseSortKey(std::string_view name);

// The order of the rows of a symbol report.
class RowOrder {
 public:
  // Files are compared as they are shown: by whole path, or by base name.
  RowOrder(std::vector<SortKey> keys, bool reversed, bool whole_paths);

  // A row has a `function` and its `counts`.
  template <typename Row>
  void Sort(std::vector<Row>& rows) const {
    std::ranges::stable_sort(rows, [this](const Row& a, const Row& b) {
      return Precedes(a.function, a.counts[0], b.function, b.counts[0]);
    });
  }

 private:
  bool Precedes(const Function& a, std::uint64_t a_count, const Function& b,
                std::uint64_t b_count) const;
  std::strong_ordering Compare(SortKey key, const Function& a, const Function& b) const;

  std::vector<SortKey> keys_;
  bool reversed_;
  bool whole_paths_;
};

}  // namespace op::report
