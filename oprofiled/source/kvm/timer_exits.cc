// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/kvm/timer_exits.h"

#include <utility>

#include <fmt/core.h>

namespace op {
namespace {

constexpr std::uint64_t kIntelExternalInterrupt = 1;
constexpr std::uint64_t kAmdInterrupt = 0x60;
constexpr std::uint64_t kPowerHypervisorDecrementer = 0x980;
constexpr std::uint64_t kPowerProblemState = 1 << 14;  // in the MSR: user mode
constexpr std::uint64_t kVectorBits = 0xff;

TraceFormat Require(const TraceFormats& formats, const std::string& name) {
  if (std::optional<TraceFormat> format = formats(name)) return std::move(*format);
  throw Error(fmt::format("the source kvm-exit needs the tracepoint {}", name),
              "use a kernel for x86 or PowerPC with tracepoints, and load KVM's module");
}

}  // namespace

TimerExits::TimerExits(const TraceFormats& formats, bool is_intel) {
  const std::optional<TraceFormat> power = formats("kvm_hv/kvm_guest_exit");
  const TraceFormat exit = power ? *power : Require(formats, "kvm/kvm_exit");
  is_power_ = power.has_value();
  const char* const reason = is_power_ ? "trap" : "exit_reason";
  interrupt_reason_ = is_power_  ? kPowerHypervisorDecrementer
                      : is_intel ? kIntelExternalInterrupt
                                 : kAmdInterrupt;
  reason_ = exit.Find(reason);
  address_ = exit.Find(is_power_ ? "pc" : "guest_rip");
  if (exit.Has("vcpu_id")) vcpu_ = exit.Find("vcpu_id");
  // The kernel drops the other exits, of which there can be many.
  Add(Kind::kExit, exit, fmt::format("{} == {}", reason, interrupt_reason_));
  if (is_power_) {
    machine_state_ = exit.Find("msr");
    Add(Kind::kEntry, Require(formats, "kvm_hv/kvm_guest_enter"));
    return;
  }
  const TraceFormat timer = Require(formats, "irq_vectors/local_timer_entry");
  timer_vector_ = timer.Find("vector");
  Add(Kind::kTimer, timer);
  if (is_intel) {
    exit_vector_ = exit.Find(exit.Has("intr_info") ? "intr_info" : "info2");  // before Linux 5.10
  } else {
    Add(Kind::kEntry, Require(formats, "kvm/kvm_entry"));
  }
}

void TimerExits::Add(Kind kind, const TraceFormat& format, std::string filter) {
  kinds_.push_back(kind);
  tracepoints_.push_back({format.name(), format.id(), std::move(filter), kind != Kind::kEntry});
}

std::optional<TimerExits::Exit> TimerExits::DecodeExit(Bytes payload) const {
  if (reason_.Read(payload) != interrupt_reason_) return std::nullopt;
  Exit exit{.address = address_.Read(payload)};
  // An exit on x86 has no privilege level, but 64-bit kernels keep to the upper half.
  const bool in_kernel = machine_state_ ? (machine_state_->Read(payload) & kPowerProblemState) == 0
                                        : exit.address >> 63 != 0;
  if (in_kernel) exit.mode = Mode::kKernel;
  if (vcpu_) exit.vcpu = static_cast<std::uint32_t>(vcpu_->Read(payload));
  if (exit_vector_) exit.vector = exit_vector_->Read(payload) & kVectorBits;
  return exit;
}

void TimerExits::OnTrace(const TraceRecord& record, const Deliver& deliver) {
  const Kind kind = kinds_.at(record.tracepoint);
  if (kind == Kind::kExit) return OnExit(record, deliver);
  if (kind == Kind::kEntry) {
    Stay& stay = stays_[record.tid];
    Release(stay, deliver);
    stay = {};
  } else if (const auto found = stays_.find(record.tid); found != stays_.end()) {
    Stay& stay = found->second;
    ++stay.interrupts;
    if (stay.exit && stay.exit->vector && stay.exit->vector != timer_vector_.Read(record.payload)) {
      stay.exit.reset();
    }
  }
}

void TimerExits::OnExit(const TraceRecord& record, const Deliver& deliver) {
  if (exit_vector_) stays_[record.tid] = {};
  const auto found = stays_.find(record.tid);
  if (found == stays_.end()) return;
  Stay& stay = found->second;
  stay.is_stale = false;
  stay.exit = DecodeExit(record.payload);
  Release(stay, deliver);
}

void TimerExits::OnTimerSample(const Sample& sample, const Deliver& deliver) {
  const auto found = stays_.find(sample.tid);
  if (found == stays_.end()) return deliver(sample, false);
  Stay& stay = found->second;
  const bool is_first =
      !std::exchange(stay.has_sample, true) && (is_power_ || stay.interrupts == 1);
  const bool in_vmm = sample.domain == kHost && sample.mode == Mode::kUser;
  if (!is_first || in_vmm) return deliver(sample, false);
  stay.is_stale = false;
  stay.held = sample;
  stay.held_callers.assign(sample.callers.begin(), sample.callers.end());
  if (stay.exit || exit_vector_) Release(stay, deliver);
}

void TimerExits::Release(Stay& stay, const Deliver& deliver) {
  if (!stay.held) return;
  Sample sample = *stay.held;
  stay.held.reset();
  sample.callers = stay.held_callers;
  sample.user_state = nullptr;
  if (stay.exit) {
    sample.address = stay.exit->address;
    sample.mode = stay.exit->mode;
    sample.vcpu = stay.exit->vcpu;
    sample.domain = kUnlistedGuest;
    sample.callers = {};
  }
  deliver(sample, stay.exit.has_value());
}

void TimerExits::Expire(const Deliver& deliver) {
  for (auto& [thread, stay] : stays_) {
    if (stay.is_stale) Release(stay, deliver);
  }
  std::erase_if(stays_, [](const auto& entry) { return entry.second.is_stale; });
  for (auto& [thread, stay] : stays_) stay.is_stale = true;
}

void TimerExits::Reset(const Deliver& deliver) {
  for (auto& [thread, stay] : stays_) Release(stay, deliver);
  stays_.clear();
}

}  // namespace op
