// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xenoprof/counter.h"

#include <linux/perf_event.h>

#include <fmt/core.h>

#include "libop/base/error.h"

namespace op {
namespace {

// Of the event-select register.
constexpr std::uint64_t kCodeBits = 0xf000000ff;  // AMD has the top four
constexpr std::uint64_t kUnitMaskBits = 0xff00;
constexpr std::uint64_t kModifierBits =
    1 << 18 | 1 << 21 | 1 << 23 | 0xff000000;  // edge, any, inv, cmask
// Xen reloads a counter with a 32-bit value, which the processor extends by its sign.
constexpr std::uint32_t kMaxCount = 0x7fffffff;

const char* ObstacleTo(const Event& event) {
  const PerfEncoding& perf = event.perf;
  if (perf.type != PERF_TYPE_RAW) return "its code on this CPU is not known";
  if (perf.precise_ip != 0) return "it is a precise event";
  if (perf.config1 != 0) return "it needs an extra register";
  if ((perf.config & ~(kCodeBits | kUnitMaskBits | kModifierBits)) != 0) {
    return "its code sets control bits";
  }
  return event.count > kMaxCount ? "its count is above 2147483647" : nullptr;
}

}  // namespace

xenoprof::Counter XenoprofCounterFor(const Event& event) {
  if (const char* const obstacle = ObstacleTo(event)) {
    throw Error(fmt::format("xenoprof cannot count {}: {}", event.name, obstacle),
                "choose another event or count");
  }
  const std::uint64_t config = event.perf.config;
  // Xen shifts the mask into the register unchecked, which is how the modifiers get there.
  // A 64-bit PV kernel runs in ring 3, so that is always counted, and samples are filtered by mode.
  return {.index = event.counter,
          .count = event.count,
          .enabled = 1,
          .event = static_cast<std::uint32_t>((config & 0xff) | (config >> 32 << 8)),
          .ring0 = event.kernel ? 1U : 0U,
          .outer_rings = 1,
          .unit_mask = (config & (kUnitMaskBits | kModifierBits)) >> 8};
}

}  // namespace op
