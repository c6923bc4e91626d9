// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/xen/passive_guests.h"

#include <fmt/core.h>

#include "oprofiled/source/guest_title.h"
#include "oprofiled/xen/guest_memory.h"

namespace op {
namespace {

constexpr std::chrono::milliseconds kCheckInterval(250);

}  // namespace

std::string PassiveGuests::Passive::Title() const { return PassiveTitle(guest.id, guest.name); }

std::uint64_t PassiveGuests::Passive::TotalSamples() const {
  std::uint64_t total = 0;
  for (const auto& [event, count] : samples) total += count;
  return total;
}

PassiveGuests::PassiveGuests(Hypervisor& xen, const GuestList& list, bool hvm_addresses_are_stale,
                             bool reads_kernels, const Notify& notify)
    : xen_(xen),
      hvm_addresses_are_stale_(hvm_addresses_are_stale),
      reads_kernels_(reads_kernels),
      tracker_(xen, list, notify) {}

void PassiveGuests::Follow(SampleSink& sink, const std::function<void()>& before_change) {
  next_check_ = Clock::now() + kCheckInterval;
  const GuestTracker::Update update = tracker_.Poll(Clock::now());
  if (!update.gone.empty() || !update.arrived.empty()) before_change();
  for (const std::uint32_t id : update.gone) roster_.Dismiss(id, sink);
  for (const Guest& guest : update.arrived) roster_.Admit(guest, sink, Passive{.guest = guest});
  for (const Hypervisor::Domain& state : update.present) all().at(state.id).state = state;
  for (const Guest& guest : update.arrived) {
    Passive& passive = all().at(guest.id);
    passive.cpu_time_at_start = passive.state.cpu_time;
    if (reads_kernels_) roster_.UseMemory(guest.id, MemoryOf(xen_, passive.state, guest));
  }
}

void PassiveGuests::ReadStates() {
  std::vector<Hypervisor::Domain> states;
  if (xen_.ListDomains(states) != 0) return;
  for (const Hypervisor::Domain& state : states) {
    Passive* const passive = roster_.Find(state.id);
    if (passive != nullptr && passive->state.uuid == state.uuid) passive->state = state;
  }
}

void PassiveGuests::Deliver(Sample sample, SampleSink& sink) {
  if (Passive* const found = roster_.Find(sample.domain.number())) {
    Passive& passive = *found;
    ++passive.samples[sample.event];
    sample.address_is_known = sample.mode == Mode::kHypervisor || !hvm_addresses_are_stale_ ||
                              passive.state.type == Hypervisor::DomainType::kPv;
    if (!sample.address_is_known) {
      sample.callers = {};
    } else if (sample.mode == Mode::kKernel) {
      roster_.OnSample(passive.guest.id, sample.address);
    }
  }
  sink.OnSample(sample);
}

void PassiveGuests::Restart() {
  ReadStates();
  for (auto& [id, passive] : all()) {
    passive.samples.clear();
    passive.cpu_time_at_start = passive.state.cpu_time;
  }
}

std::vector<std::string> PassiveGuests::Warnings() const {
  std::vector<std::string> lines;
  for (const auto& [id, passive] : all()) {
    if (!passive.samples.empty() && passive.refusal.empty()) continue;
    const char* const idle = passive.state.paused ? "it is paused" : "no counter overflowed in it";
    lines.push_back(fmt::format("{} gave no sample: {}.", passive.Title(),
                                passive.refusal.empty() ? idle : passive.refusal));
  }
  return lines;
}

}  // namespace op
