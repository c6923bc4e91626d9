// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/poll/guest_poller.h"

#include <algorithm>
#include <system_error>

#include <fmt/core.h>

#include "oprofiled/xen/guest_memory.h"

namespace op {
namespace {

using std::chrono::nanoseconds;

// Time from bursts that ended between polls goes to the next observation, but no more than this:
// one observation must not decide a profile.
constexpr std::chrono::milliseconds kMaxCarried(500);

}  // namespace

GuestPoller::GuestPoller(Hypervisor& xen, Guest guest, std::uint32_t event, nanoseconds period,
                         std::size_t callgraph_depth)
    : xen_(xen),
      guest_(std::move(guest)),
      event_(event),
      period_(period),
      inspector_(
          [this](std::uint64_t frame, GuestPage& page) {
            ++history_.cost.pages;
            return xen_.ReadFrame(guest_.id, frame, page) == 0;
          },
          callgraph_depth) {}

void GuestPoller::Poll(const Hypervisor::Domain& state, Clock::time_point now,
                       std::vector<GuestFinding>& findings) {
  const bool has_baseline = vcpus_.size() == state.vcpus;
  const bool has_run = state.cpu_time != state_.cpu_time;
  poll_before_ = std::exchange(last_poll_, now);
  const nanoseconds limit = now - poll_before_ + kMaxCarried + period_;
  state_ = state;
  vcpus_.resize(state.vcpus);
  for (VcpuTime& time : vcpus_) time.was_blocked |= state.blocked;
  if (has_baseline && (state.blocked || !has_run)) return;  // an idle guest costs no call

  for (std::uint32_t vcpu = 0; vcpu < state.vcpus; ++vcpu) {
    const std::optional<Hypervisor::Vcpu> running = Account(vcpu);
    LoseBeyond(limit, vcpus_[vcpu], findings);
    if (running && vcpus_[vcpu].owed >= period_) Observe(vcpu, running->cpu, now, findings);
  }
}

std::optional<Hypervisor::Vcpu> GuestPoller::Account(std::uint32_t vcpu) {
  Hypervisor::Vcpu state;
  if (const int cause = xen_.ReadVcpu(guest_.id, vcpu, state); cause != 0) {
    history_.last_failure = cause;
    return std::nullopt;
  }
  VcpuTime& time = vcpus_[vcpu];
  // One that has been woken and still waits for a CPU is in its idle loop, not where it last
  // worked.
  const bool just_woken = std::exchange(time.was_blocked, state.blocked) && !state.running;
  if (!time.last) time.last = state.cpu_time;
  if (state.cpu_time <= *time.last) return std::nullopt;
  time.owed += nanoseconds(state.cpu_time - *std::exchange(time.last, state.cpu_time));
  return state.online && !state.blocked && !just_woken ? std::optional(state) : std::nullopt;
}

void GuestPoller::Observe(std::uint32_t vcpu, std::uint32_t cpu, Clock::time_point now,
                          std::vector<GuestFinding>& findings) {
  const auto weight = static_cast<std::uint32_t>(vcpus_[vcpu].owed / period_);
  vcpus_[vcpu].owed %= period_;
  Hypervisor::Registers registers;
  const Clock::time_point asked = Clock::now();
  if (const int cause = xen_.ReadRegisters(state_, vcpu, registers); cause != 0) {
    history_.last_failure = cause;
    findings.emplace_back(Loss{"registers-unreadable", {1, weight}, id_});
    return;
  }
  const nanoseconds reading = Clock::now() - asked;
  history_.cost.reading_registers += reading;
  history_.cost.longest_reading = std::max(history_.cost.longest_reading, reading);
  ++history_.observations;
  Inspector::Activity activity =
      inspector_.Inspect({ContextOf(state_, registers),
                          {registers.pc, registers.sp, registers.bp, registers.is_32_bit},
                          registers.kernel_gs,
                          registers.in_kernel},
                         now);
  OwnedSample observed{
      {.event = event_,
       .weight = weight,
       .address = registers.pc,
       .mode = registers.in_kernel ? Mode::kKernel : Mode::kUser,
       .cpu = cpu,
       .domain = id_,
       .vcpu = vcpu,
       .pid = activity.task ? activity.task->pid : 0,
       .tid = activity.task ? activity.task->tid : 0,
       .stack = activity.stack_is_whole ? StackExtent::kWhole : StackExtent::kCut}};
  Date(observed.sample, vcpus_[vcpu]);
  observed.task = std::move(activity.task);
  for (const std::uint64_t caller : activity.callers) {
    const bool in_kernel = observed.callers.size() < activity.kernel_callers;
    observed.callers.push_back({caller, in_kernel ? Mode::kKernel : Mode::kUser});
  }
  findings.emplace_back(std::move(observed));
  if (activity.stack_is_torn) findings.emplace_back(Incident{"stack-torn", id_});
  if (activity.task_has_left) findings.emplace_back(Incident{"task-not-found", id_});
}

// The vCPU has run for that long since the poll before, or if that leaves too little room, since
// earlier. No two observations of it overlap, so no second gets more than one second of its time.
void GuestPoller::Date(Sample& sample, VcpuTime& time) const {
  const nanoseconds length = sample.weight * period_;
  const Clock::time_point start =
      std::max(time.dated_until, std::min(poll_before_, last_poll_ - length));
  sample.time = time.dated_until = std::max(last_poll_, start + length);
  sample.span = sample.time - start;
}

void GuestPoller::LoseBeyond(nanoseconds limit, VcpuTime& time,
                             std::vector<GuestFinding>& findings) {
  const auto samples = (time.owed - limit) / period_;
  if (samples <= 0) return;
  time.owed -= samples * period_;
  history_.unobserved += samples * period_;
  findings.emplace_back(Loss{"ran-between-polls", {0, static_cast<std::uint64_t>(samples)}, id_});
}

void GuestPoller::Settle(std::vector<GuestFinding>& findings) {
  // The vCPUs of a guest that was found idle have not been asked for their last bursts.
  for (std::uint32_t vcpu = 0; vcpu < vcpus_.size() && state_.blocked; ++vcpu) Account(vcpu);
  LoseWhatIsOwed(findings);
}

void GuestPoller::LoseWhatIsOwed(std::vector<GuestFinding>& findings) {
  for (VcpuTime& time : vcpus_) LoseBeyond({}, time, findings);
  vcpus_.clear();
}

std::optional<std::string> GuestPoller::ReasonForSilence() const {
  if (history_.observations != 0) return std::nullopt;
  if (history_.last_failure != 0) {
    return "Xen would not show its vCPUs: " +
           std::generic_category().message(history_.last_failure);
  }
  if (state_.paused) return "it is paused";
  if (history_.unobserved == nanoseconds()) return "it was idle";
  return fmt::format("it was idle but for {} ms, all between polls",
                     std::chrono::ceil<std::chrono::milliseconds>(history_.unobserved).count());
}

}  // namespace op
