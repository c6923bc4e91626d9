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
                         InspectionTerms& terms)
    : xen_(xen),
      guest_(std::move(guest)),
      event_(event),
      period_(period),
      copies_stacks_(terms.depth != 0),
      inspection_(MemoryOf(xen, {.id = guest_.id}, guest_).read, terms) {
  inspection_.inspector().ReadThrough(std::bind_front(&ReadAhead::Read, &ahead_));
}

void GuestPoller::Poll(const Hypervisor::Domain& state, Clock::time_point now,
                       std::vector<GuestFinding>& findings) {
  const bool has_baseline = vcpus_.size() == state.vcpus;
  const bool has_run = state.cpu_time != state_.cpu_time;
  poll_before_ = std::exchange(last_poll_, now);
  const nanoseconds limit = now - poll_before_ + kMaxCarried + period_;
  state_ = state;
  addresses_.clear();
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

// Whether a copy comes too late does not depend on what the guest is doing, so it is no bias to try
// again.
int GuestPoller::Look(std::uint32_t vcpu, Clock::time_point now, Capture& capture) {
  constexpr int kTries = 8;
  Inspector& inspector = inspection_.inspector();
  BusyPages& busy = vcpus_[vcpu].busy_pages;
  const std::vector<std::uint64_t> frames = busy.frames();
  history_.cost.pages += frames.size();
  int cause = 0;
  xen_.WithFrames(guest_.id, frames, [&](BusyPages::Mapped mapped) {
    bool is_in_time = false;
    for (int tried = 0; tried < kTries && !is_in_time && cause == 0; ++tried) {
      capture = {};
      Hypervisor::Registers registers;
      const Clock::time_point asked = Clock::now();
      busy.Prepare(mapped);
      cause = xen_.ReadRegisters(state_, vcpu, registers);
      capture.vcpu = {ContextOf(state_, registers),
                      {registers.pc, registers.sp, registers.bp, registers.is_32_bit},
                      registers.kernel_gs,
                      registers.in_kernel};
      is_in_time =
          busy.Copy(mapped, copies_stacks_, inspector.PlacesOf(registers.kernel_gs), capture);
      const nanoseconds reading = Clock::now() - asked;
      history_.cost.reading_registers += reading;
      history_.cost.longest_reading = std::max(history_.cost.longest_reading, reading);
    }
  });
  if (cause != 0) return cause;
  busy.Confirm(inspector.BusyPagesOf(capture, now), capture);
  return 0;
}

// If the program's stack was not among the pages, it is now. A second look replaces the first only
// if it finds the same process in the same mode, so that the shares of both stay true.
int GuestPoller::TakeCapture(std::uint32_t vcpu, Clock::time_point now, Capture& capture) {
  if (const int cause = Look(vcpu, now, capture)) return cause;
  const VcpuState& first = capture.vcpu;
  if (!copies_stacks_ || first.in_kernel || capture.PageAt(first.frame.sp) != nullptr ||
      !inspection_.inspector().may_unwind_programs()) {
    return 0;
  }
  if (Capture second; Look(vcpu, now, second) == 0 && !second.vcpu.in_kernel &&
                      second.vcpu.context.cr3 == first.context.cr3) {
    capture = std::move(second);
  }
  return 0;
}

// It has run, but that was before it came to where it is now.
bool GuestPoller::HasGoneToSleep(std::uint32_t vcpu, const Capture& capture) {
  Hypervisor::Vcpu state;
  return capture.vcpu.in_kernel && inspection_.inspector().MayBeIdle(capture) &&
         xen_.ReadVcpu(guest_.id, vcpu, state) == 0 && state.blocked;
}

void GuestPoller::Observe(std::uint32_t vcpu, std::uint32_t cpu, Clock::time_point now,
                          std::vector<GuestFinding>& findings) {
  const Clock::time_point began = Clock::now();
  const Inspector& inspector = inspection_.inspector();
  const std::uint64_t pages_before = inspector.pages_read();
  VcpuTime& time = vcpus_[vcpu];
  ahead_.During(now < time.known_until ? time.usual_frames : time.frames_after_expiry,
                [&] { Inspect(vcpu, cpu, now, findings); });
  time.known_until = inspector.expiry();
  history_.cost.pages += inspector.pages_read() - pages_before;
  history_.cost.in_all += Clock::now() - began;
}

void GuestPoller::Inspect(std::uint32_t vcpu, std::uint32_t cpu, Clock::time_point now,
                          std::vector<GuestFinding>& findings) {
  Capture capture;
  const int cause = TakeCapture(vcpu, now, capture);
  if (cause == 0 && HasGoneToSleep(vcpu, capture)) {
    vcpus_[vcpu].was_blocked = true;
    return;
  }
  const auto weight = static_cast<std::uint32_t>(vcpus_[vcpu].owed / period_);
  vcpus_[vcpu].owed %= period_;
  if (cause != 0) {
    history_.last_failure = cause;
    findings.emplace_back(Loss{"registers-unreadable", {1, weight}, id_});
    return;
  }
  ++history_.observations;
  Sample sample{.event = event_,
                .weight = weight,
                .address = capture.vcpu.frame.pc,
                .mode = capture.vcpu.in_kernel ? Mode::kKernel : Mode::kUser,
                .cpu = cpu,
                .domain = id_,
                .vcpu = vcpu};
  Date(sample, vcpus_[vcpu]);
  addresses_.push_back(sample.address);
  inspection_.Add(sample, std::move(capture), now, findings);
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
