// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <cstdint>

// The xenoprof hypercall of 64-bit Xen. It never changed, and went in 4.22, so no header is needed.
namespace op::xenoprof {

enum class Op : int {
  kInit = 0,
  kResetActiveList = 1,
  kResetPassiveList = 2,
  kSetActive = 3,
  kSetPassive = 4,
  kReserveCounters = 5,
  kCounter = 6,
  kSetupEvents = 7,
  kEnableVirq = 8,
  kStart = 9,
  kStop = 10,
  kDisableVirq = 11,
  kReleaseCounters = 12,
  kShutdown = 13,
  kGetBuffer = 14,
  kSetBacktrace = 15,
  kGetIbsCaps = 16,
};

inline constexpr std::size_t kMaxDomains = 25;  // in each list
inline constexpr std::size_t kMaxPages = 32;    // for the rings of one domain
// Xen cuts this down to what fits, and keeps the first size for the domain's life.
inline constexpr std::int32_t kEntriesWanted = 8192;
// With backtraces on, an entry with this address comes before each sample and its callers.
inline constexpr std::uint64_t kEscape = ~std::uint64_t{0};

struct Init {
  std::int32_t counters = 0;
  std::int32_t is_primary = 0;
  std::array<char, 64> cpu_type{};
};

// Where a domain's rings are, one for each vCPU. kGetBuffer takes it, for the caller's own.
struct Rings {
  std::int32_t entries_wanted = 0;
  std::int32_t count = 0;
  std::int32_t stride = 0;  // bytes
  std::uint64_t machine_address = 0;
};

struct Passive {
  std::uint16_t domain = 0;
  std::int32_t entries_wanted = 0;
  std::int32_t count = 0;
  std::int32_t stride = 0;
  std::uint64_t machine_address = 0;
};

struct Counter {
  std::uint32_t index = 0;
  std::uint64_t count = 0;
  std::uint32_t enabled = 0;
  std::uint32_t event = 0;
  std::uint32_t hypervisor = 0;  // ignored by Xen
  std::uint32_t ring0 = 0;
  std::uint32_t outer_rings = 0;
  std::uint64_t unit_mask = 0;

  bool operator==(const Counter&) const = default;
};

// A ring is this, and then `size` entries. The totals are never reset.
struct RingHeader {
  std::uint32_t head, tail, size, vcpu;
  std::uint64_t xen_samples, kernel_samples, user_samples, lost_samples;
};

struct Entry {
  std::uint64_t address;
  std::uint8_t mode;  // 0 user, 1 kernel, 2 Xen
  std::uint8_t counter;
};

}  // namespace op::xenoprof
