// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/order.h"

#include <array>

#include <fmt/core.h>

#include "libop/base/paths.h"

namespace op::report {
namespace {

constexpr std::array<std::string_view, 6> kKeyNames = {"sample", "image", "app-name",
                                                       "symbol", "debug", "vma"};

}  // namespace

SortKey ParseSortKey(std::string_view name) {
  const auto* const found = std::ranges::find(kKeyNames, name);
  if (found == kKeyNames.end()) {
    throw Error(fmt::format("unknown sort option: {}", name),
                "use sample, image, app-name, symbol, debug or vma");
  }
  return static_cast<SortKey>(found - kKeyNames.begin());
}

RowOrder::RowOrder(std::vector<SortKey> keys, bool reversed, bool whole_paths)
    : keys_(std::move(keys)), reversed_(reversed), whole_paths_(whole_paths) {
  for (std::size_t i = 0; i < kKeyNames.size(); ++i) keys_.push_back(static_cast<SortKey>(i));
}

bool RowOrder::Precedes(const Function& a, std::uint64_t a_count, const Function& b,
                        std::uint64_t b_count) const {
  for (const SortKey key : keys_) {
    const auto order = key == SortKey::kSample ? b_count <=> a_count : Compare(key, a, b);
    if (std::is_neq(order)) return std::is_lt(order) != reversed_;
  }
  return false;
}

std::strong_ordering RowOrder::Compare(SortKey key, const Function& a, const Function& b) const {
  const auto shown = [&](std::string_view path) { return whole_paths_ ? path : BaseName(path); };
  const auto place = [&](const SourceLine& line) {
    return std::pair(line.file != nullptr ? shown(*line.file) : "", line.number);
  };
  switch (key) {
    case SortKey::kImage:
      return shown(a.image->name) <=> shown(b.image->name);
    case SortKey::kApplication:
      return shown(a.application->name) <=> shown(b.application->name);
    case SortKey::kSymbol:
      return a.name <=> b.name;
    case SortKey::kDebug:
      return place(a.line) <=> place(b.line);
    default:
      return a.address <=> b.address;
  }
}

}  // namespace op::report
