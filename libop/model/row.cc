// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/model/row.h"

#include <algorithm>
#include <array>

namespace op {
namespace {

// In the order of Layer.
constexpr std::array<std::string_view, 5> kLayerNames = {"apps", "kernel", "modules", "hypervisor",
                                                         "idle"};

}  // namespace

std::string_view LayerName(Layer layer) { return kLayerNames.at(static_cast<std::size_t>(layer)); }

std::optional<Layer> ParseLayer(std::string_view name) {
  const auto* const found = std::ranges::find(kLayerNames, name);
  if (found == kLayerNames.end()) return std::nullopt;
  return static_cast<Layer>(found - kLayerNames.begin());
}

}  // namespace op
