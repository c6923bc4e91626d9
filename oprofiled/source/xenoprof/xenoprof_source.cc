// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xenoprof/xenoprof_source.h"

#include <system_error>

#include <fmt/core.h>

#include "oprofiled/source/guest_title.h"
#include "oprofiled/source/xenoprof/counter.h"

namespace op {
namespace {

void NameThoseBeyondTheLimit(Hypervisor& xen, const GuestList& list, const Notify& notify) {
  const std::vector<Guest> guests =
      GuestTracker(xen, list, [](const std::string&) {}).Poll(GuestTracker::Clock::now()).arrived;
  for (std::size_t index = xenoprof::kMaxDomains; index < guests.size(); ++index) {
    notify(fmt::format("{} is not sampled: xenoprof takes only {} guests. Leave others out.",
                       PassiveTitle(guests[index].id, guests[index].name), xenoprof::kMaxDomains));
  }
}

}  // namespace

XenoprofSource::XenoprofSource(std::shared_ptr<Hypervisor> xen, std::unique_ptr<OwnRings> own,
                               std::unique_ptr<ActiveDomains> active, const XenoprofConfig& config,
                               const Notify& notify)
    : xen_(std::move(xen)),
      claim_(config.claim_folder, kXenoprofClaim),
      own_(std::move(own)),
      active_(std::move(active)),
      events_(config.events),
      setup_{.callgraph_depth = config.callgraph_depth},
      guests_(*xen_, config.guests, config.hvm_addresses_are_stale, config.reads_kernels, notify) {
  for (const auto& [index, event] : config.events) {
    setup_.counters.push_back(XenoprofCounterFor(event));
  }
  // So that a refusal comes now, and not at the first start.
  const XenoprofSession check(*xen_, claim_, *own_, setup_, {});
  setup_.active = active_.get();
  NameThoseBeyondTheLimit(*xen_, config.guests, notify);
}

void XenoprofSource::Start(SampleSink& sink) {
  Disarm(sink);
  if (active_) active_->Start(sink);
  guests_.Follow(sink, [] {});
  guests_.Restart();
  own_->Start(sink);
  Arm(sink);
  gap_start_.reset();
  failure_.clear();
  sampling_ = true;
}

// The rings stay mapped for the drain that follows.
void XenoprofSource::Stop() {
  if (session_) session_->Stop();
  own_->Stop();
  if (active_) active_->Stop();
  sampling_ = false;
  guests_.Finish();
}

void XenoprofSource::Resume(const Pace& pace, SampleSink& sink) {
  setup_.counters.clear();
  for (auto& [index, event] : events_) {
    event.count = pace.counts.at(index);
    setup_.counters.push_back(XenoprofCounterFor(event));
  }
  Arm(sink);
  ReportGap(sink);
}

void XenoprofSource::Arm(SampleSink& sink) {
  std::vector<std::uint32_t> domains;
  for (auto& [id, passive] : guests_.all()) {
    passive.refusal.clear();
    if (domains.size() < xenoprof::kMaxDomains) {
      domains.push_back(id);
    } else {
      passive.refusal = fmt::format("xenoprof takes only {} guests", xenoprof::kMaxDomains);
    }
  }
  session_.emplace(*xen_, claim_, *own_, setup_, domains);
  for (const auto& [id, cause] : session_->refusals()) {
    guests_.all().at(id).refusal = "Xen refused it: " + std::generic_category().message(cause);
  }
  for (const auto& [id, rings] : session_->passive_rings()) own_->MindRingsOf(rings.entries_each());
  session_->Start();
  for (const auto& [id, passive] : guests_.all()) {
    if (!passive.refusal.empty()) sink.OnIncident({"guest-not-sampled", DomainId::Guest(id)});
  }
}

void XenoprofSource::Disarm(SampleSink& sink) {
  if (session_) session_->Stop();
  if (sampling_ && !gap_start_) gap_start_ = PassiveGuests::Clock::now();
  DrainRings(sink, Drained::kForGood);
  session_.reset();
}

void XenoprofSource::ReportGap(SampleSink& sink) {
  if (!gap_start_) return;
  const auto now = PassiveGuests::Clock::now();
  sink.OnGap(std::chrono::ceil<std::chrono::milliseconds>(now - *gap_start_));
  gap_start_ = session_ ? std::nullopt : std::optional(now);
}

void XenoprofSource::Drain(SampleSink& sink, Drained how) {
  guests_.PassOnKernels(sink);
  if (!sampling_) return Disarm(sink);
  DrainRings(sink, how);
  if (how == Drained::kForGood) guests_.Restart();
  if (!guests_.IsDue()) return;
  try {
    // Xen's lists cannot change while the counters are reserved, and it keeps a destroyed guest as
    // a zombie until they are released. So any change ends the session.
    guests_.Follow(sink, [&] { Disarm(sink); });
    if (active_) active_->Drain(sink, how);
    if (active_ && active_->TakeChange(active::kXenoprofKind)) Disarm(sink);
    if (session_) return;
    Arm(sink);
    failure_.clear();
    sink.OnIncident({"xenoprof-rearmed"});
  } catch (const Error& error) {
    Disarm(sink);
    failure_ = fmt::format("Xen's counters could not be started again: {}.", error.Describe());
    sink.OnIncident({"xenoprof-failed"});  // the next check tries again
  }
  ReportGap(sink);
}

void XenoprofSource::DrainRings(SampleSink& sink, Drained how) {
  own_->Drain(sink, how);
  if (!session_) return;
  const auto deliver = [&](const Sample& sample) { guests_.Deliver(sample, sink); };
  for (auto& [id, rings] : session_->passive_rings()) {
    rings.Drain(
        DecodeInto(sink, DomainId::Guest(id), own_->decoder(), deliver),
        how == Drained::kForGood ? MappedRings::Writer::kStopped : MappedRings::Writer::kRunning);
  }
}

std::vector<std::string> XenoprofSource::Status() const {
  std::vector<std::string> lines = own_->Status();
  for (const auto& [id, passive] : guests_.all()) {
    lines.push_back(passive.refusal.empty()
                        ? fmt::format("{}: {} samples", passive.Title(), passive.TotalSamples())
                        : fmt::format("{}: {}", passive.Title(), passive.refusal));
  }
  if (!failure_.empty()) lines.push_back(failure_);
  if (active_) std::ranges::move(active_->Status(), std::back_inserter(lines));
  return lines;
}

std::vector<std::string> XenoprofSource::Warnings() const {
  std::vector<std::string> lines = own_->Warnings();
  if (!failure_.empty()) lines.push_back(failure_);
  std::ranges::move(guests_.Warnings(), std::back_inserter(lines));
  if (active_) std::ranges::move(active_->Warnings(), std::back_inserter(lines));
  return lines;
}

}  // namespace op
