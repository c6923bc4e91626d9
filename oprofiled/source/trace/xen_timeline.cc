// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/trace/xen_timeline.h"

#include <algorithm>

namespace op {
namespace {

// From Xen's public/trace.h.
constexpr std::uint32_t kScheduler = 0x21000, kHvm = 0x83000, kPv = 0x201000;
constexpr std::uint32_t kLostRecords = 0x1f001, kRunstateChange = 0x21001, kRunstates = 0x330;
constexpr std::uint32_t kIs64Bit = 0x100, kIsNested = 0x400;
constexpr std::uint32_t kVmEntry = 0x81001, kVmExit = 0x81002, kSvmExit = 0x81003;
constexpr std::uint32_t kMsrRead = 0x8200c, kMsrWrite = 0x8200d, kCpuid = 0x8200e,
                        kVmCall = 0x82012;
constexpr std::uint32_t kPortRead = 0x82016, kMemoryRead = 0x82017, kPortWrite = 0x82216,
                        kMemoryWrite = 0x82217;
constexpr std::uint32_t kPvTrap = 0x201003, kPvPrivileged = 0x201006;
constexpr std::uint32_t kPvHypercall = 0x20100d, kHypercallNumber = 0xfffff;

// A word or two, as the record's flag says.
std::uint64_t AddressIn(const XenRecord& record, std::size_t word) {
  return record.data[word] |
         ((record.event & kIs64Bit) != 0 ? std::uint64_t{record.data[word + 1]} << 32 : 0);
}

OpDetail DetailIn(std::uint32_t event) {
  switch (event) {
    case kMsrRead:
      return kOpMsrRead;
    case kMsrWrite:
      return kOpMsrWrite;
    case kPortRead:
      return kOpPortRead;
    case kPortWrite:
      return kOpPortWrite;
    case kMemoryRead:
    case kMemoryWrite:
      return kOpAddress;
    case kCpuid:
      return kOpLeaf;
    case kVmCall:
      return kOpHypercall;
    default:
      return kOpNoDetail;
  }
}

}  // namespace

std::uint32_t XenTimeline::MaskFor(bool of_hvm_exits, bool of_pv_exits) {
  return kScheduler | (of_hvm_exits ? kHvm : 0) | (of_pv_exits ? kPv : 0);
}

void XenTimeline::Follow(VcpuId id, State state, std::uint32_t cpu) {
  vcpus_[id] = {state, cpu, now_};
  if (state == State::kRunning && turns_[cpu].empty()) turns_[cpu].push_back({now_, id});
}

void XenTimeline::Forget(std::uint32_t domain) {
  std::erase_if(vcpus_, [&](const auto& entry) { return entry.first.domain == domain; });
}

XenTimeline::Totals XenTimeline::Add(std::span<const XenRecord> records) {
  for (const XenRecord& record : records) Add(record);
  for (auto& [id, vcpu] : vcpus_) {
    Account(id, vcpu, now_);
    vcpu.kinds = 0;
  }
  for (auto& [cpu, turns] : turns_) {
    if (!turns.empty()) turns.erase(turns.begin(), turns.end() - 1);
  }
  return std::exchange(totals_, {});
}

void XenTimeline::Add(const XenRecord& record) {
  if (now_ == 0) {
    for (auto& [id, vcpu] : vcpus_) vcpu.since = record.time;
  }
  now_ = std::max(now_, record.time);
  std::vector<Turn>& turns = turns_[record.cpu];
  if ((record.event & ~kRunstates) == kRunstateChange) return ChangeState(record);
  if (record.event == kLostRecords || record.event == XenRecord::kDamage) {
    for (auto& [id, vcpu] : vcpus_) {
      if (vcpu.cpu == record.cpu) vcpu.exit.reset();
    }
    if (record.event == XenRecord::kDamage) return static_cast<void>(totals_.met_damage = true);
    totals_.lost_records += record.data[0];
    return turns.push_back({record.time, {record.data[1] & UINT16_MAX, record.data[1] >> 16}});
  }
  const auto running = turns.empty() ? vcpus_.end() : vcpus_.find(turns.back().id);
  if (running != vcpus_.end()) AddToExit(record, running->first, running->second);
}

void XenTimeline::ChangeState(const XenRecord& record) {
  const VcpuId id{record.data[0] >> 16, record.data[0] & UINT16_MAX};
  const auto before = static_cast<State>(record.event >> 8 & 3),
             after = static_cast<State>(record.event >> 4 & 3);
  // A record can come a round later than a younger one of another CPU.
  if (const auto known = vcpus_.find(id);
      known != vcpus_.end() && record.time >= known->second.changed) {
    Vcpu& vcpu = known->second;
    vcpu.state = before;
    if (after == State::kRunning) vcpu.cpu = record.cpu;
    Account(id, vcpu, record.time);
    if (before == State::kRunning)
      vcpu.exit_time += record.time - std::min(vcpu.exit_since, record.time);
    vcpu.exit_since = vcpu.changed = record.time;
    vcpu.state = after;
  }
  if (after == State::kRunning) turns_[record.cpu].push_back({record.time, id});
}

// A wait is charged to those who have had the CPU on which the vCPU then runs, or else last ran.
void XenTimeline::Account(VcpuId id, Vcpu& vcpu, std::uint64_t until) {
  if (until <= vcpu.since) return;
  const std::uint64_t since = std::exchange(vcpu.since, until);
  const std::vector<Turn>& turns = turns_[vcpu.cpu];
  for (auto turn = turns.rbegin();
       vcpu.state == State::kRunnable && turn != turns.rend() && until > since; ++turn) {
    const std::uint64_t start = std::clamp(turn->start, since, until);
    totals_.states[{id, vcpu.state, turn->id.domain}] += std::exchange(until, start) - start;
  }
  if (until > since) totals_.states[{id, vcpu.state}] += until - since;
}

// A guest chooses its addresses and ports.
OpTally& XenTimeline::TallyOf(const ExitKey& key, Vcpu& vcpu) {
  if (const auto known = totals_.exits.find(key); known != totals_.exits.end())
    return known->second;
  if (vcpu.kinds >= (key.kind == kOpNoDetail ? kOpMaxKindsWithNoDetail : kOpMaxKindsOfExit))
    return totals_.exits[{key.id, key.reason}];
  ++vcpu.kinds;
  return totals_.exits[key];
}

void XenTimeline::AddToExit(const XenRecord& record, VcpuId id, Vcpu& vcpu) {
  const std::uint32_t event = record.event & ~(kIs64Bit | kIsNested);
  if (event == kVmExit || event == kSvmExit) {
    vcpu.exit = {id, record.data[0] & ~kPvReason, kOpNoDetail, 0, AddressIn(record, 1)};
    vcpu.exit_time = 0;
    vcpu.exit_since = record.time;
  } else if (event == kVmEntry && vcpu.exit) {
    OpTally& tally = TallyOf(*vcpu.exit, vcpu);
    ++tally.count;
    tally.time += vcpu.exit_time + record.time - std::min(vcpu.exit_since, record.time);
    vcpu.exit.reset();
  } else if (event == kPvHypercall) {
    ++TallyOf({id, kPvReason | (event - kPv), kOpHypercall, record.data[0] & kHypercallNumber},
              vcpu)
          .count;
  } else if (event - kPv < kIs64Bit) {
    ExitKey key{id, kPvReason | (event - kPv)};
    // Traps, page faults and emulated instructions begin with their address.
    if (event >= kPvTrap && event <= kPvPrivileged) key.address = AddressIn(record, 0);
    ++TallyOf(key, vcpu).count;
  } else if (vcpu.exit && vcpu.exit->kind == kOpNoDetail && DetailIn(event) != kOpNoDetail) {
    vcpu.exit->kind = DetailIn(event);
    vcpu.exit->detail = AddressIn(record, 0);
  }
}

}  // namespace op
