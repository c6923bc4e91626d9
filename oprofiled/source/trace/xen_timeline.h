// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "oprofiled/source/trace/trace_abi.h"
#include "oprofiled/source/trace/xen_buffers.h"

namespace op {

// Adds up Xen's records into the cycles that the vCPUs of some guests have spent in each state and
// in each kind of exit.
class XenTimeline {
 public:
  // Xen's own. A vCPU is offline while it is paused, by anyone, or is over its cap.
  enum class State : std::uint8_t { kRunning, kRunnable, kBlocked, kOffline };
  static constexpr std::uint32_t kIdleDomain = 0x7fff;
  // Those of a PV guest, which have no time, are this and the number of their record.
  static constexpr std::uint32_t kPvReason = 0x80000000;

  // NOLINTBEGIN(modernize-use-nullptr): it takes the implicit "!= 0" of <=> for a pointer.
  struct VcpuId {
    std::uint32_t domain = 0, vcpu = 0;
    std::strong_ordering operator<=>(const VcpuId&) const = default;
  };
  struct StateKey {
    VcpuId id;
    State state = State::kRunning;
    std::optional<std::uint32_t> behind;  // the domain that had the CPU
    std::strong_ordering operator<=>(const StateKey&) const = default;
  };
  struct ExitKey {
    VcpuId id;
    std::uint32_t reason = 0;
    OpDetail kind = kOpNoDetail;
    std::uint64_t detail = 0;
    std::optional<std::uint64_t> address;
    std::strong_ordering operator<=>(const ExitKey&) const = default;
  };
  // NOLINTEND(modernize-use-nullptr)
  struct Totals {
    std::map<StateKey, std::uint64_t> states;
    std::map<ExitKey, OpTally> exits;
    std::uint64_t lost_records = 0;
    bool met_damage = false;
  };

  static std::uint32_t MaskFor(bool of_hvm_exits, bool of_pv_exits);

  bool Follows(VcpuId id) const { return vcpus_.contains(id); }
  // From the time of the last record.
  void Follow(VcpuId id, State state, std::uint32_t cpu);
  void Forget(std::uint32_t domain);
  // Up to the last of `records`, which are in order of time.
  Totals Add(std::span<const XenRecord> records);

 private:
  struct Vcpu {
    State state = State::kRunning;
    std::uint32_t cpu = 0;  // where it last ran
    std::uint64_t since = 0, changed = 0;
    std::optional<ExitKey> exit;
    std::uint64_t exit_time = 0, exit_since = 0;
    std::uint32_t kinds = 0;  // of its exits, since the last totals
  };
  struct Turn {
    std::uint64_t start;
    VcpuId id;
  };

  void Add(const XenRecord& record);
  void ChangeState(const XenRecord& record);
  void AddToExit(const XenRecord& record, VcpuId id, Vcpu& vcpu);
  OpTally& TallyOf(const ExitKey& key, Vcpu& vcpu);
  void Account(VcpuId id, Vcpu& vcpu, std::uint64_t until);

  std::map<VcpuId, Vcpu> vcpus_;
  std::map<std::uint32_t, std::vector<Turn>> turns_;  // on each CPU, since the last totals
  std::uint64_t now_ = 0;
  Totals totals_;
};

}  // namespace op
