// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/trace/xen_trace_source.h"

#include <poll.h>

#include <fmt/core.h>

#include "libop/events/cpu_identity.h"

namespace op {
namespace {

using XenState = XenTimeline::State;

std::string XenExitName(bool is_intel, std::uint32_t reason) {
  if ((reason & XenTimeline::kPvReason) == 0) return ExitName(is_intel, reason);
  const std::map<std::uint32_t, const char*> names = {{3, "trap"},
                                                      {4, "page_fault"},
                                                      {5, "forced_invalid_op"},
                                                      {6, "emulate_privop"},
                                                      {8, "math_state_restore"},
                                                      {9, "paging_fixup"},
                                                      {10, "gdt_ldt_mapping_fault"},
                                                      {11, "ptwr_emulation"},
                                                      {12, "ptwr_emulation_pae"},
                                                      {13, "hypercall"}};
  const auto name = names.find(reason & ~XenTimeline::kPvReason);
  return name != names.end() ? name->second
                             : fmt::format("pv_{:#x}", reason & ~XenTimeline::kPvReason);
}

XenState StateOf(const Hypervisor::Domain& domain, const Hypervisor::Vcpu& vcpu) {
  if (vcpu.running) return XenState::kRunning;
  if (vcpu.blocked) return XenState::kBlocked;
  return vcpu.online && !domain.paused ? XenState::kRunnable : XenState::kOffline;
}

}  // namespace

XenTraceSource::XenTraceSource(std::unique_ptr<Hypervisor> xen, const GuestTraceEvents& events,
                               GuestList guests, fs::path claims, Notify notify)
    : xen_(std::move(xen)),
      claims_(std::move(claims)),
      notify_(std::move(notify)),
      is_intel_(ReadCpuIdentity().vendor == "GenuineIntel"),
      times_(events),
      tracker_(*xen_, std::move(guests), [](const std::string&) {}) {
  // So that the user learns of an obstacle at once.
  OpenBuffers();
  buffers_.reset();
}

XenTraceSource::~XenTraceSource() {
  if (!thread_.joinable()) return;
  must_end_.Ring();
  thread_.join();
}

void XenTraceSource::OpenBuffers() {
  std::string obstacle;
  try {
    buffers_.emplace(*xen_, claims_, notify_);
  } catch (const Error& error) {
    if (!times_.events().states) throw;
    obstacle =
        fmt::format("The states of vCPUs are estimates{}: {}.",
                    times_.events().exits ? ", and exits are not recorded" : "", error.Describe());
  }
  const std::lock_guard lock(mutex_);
  if (!obstacle.empty() && obstacle != obstacle_) notify_(obstacle);
  obstacle_ = obstacle;
}

void XenTraceSource::Start(SampleSink& /*sink*/) {
  OpenBuffers();
  timeline_ = {};
  next_refresh_ = {};
  for (auto& [id, guest] : followed_) guest.polled.clear();
  times_.BeginRound(Clock::now(), nullptr);
  Step();
  thread_ = std::thread([this] { Run(); });
}

void XenTraceSource::Stop() {
  if (!thread_.joinable()) return;
  must_end_.Ring();
  thread_.join();
  must_end_.Silence();
  Step();
  buffers_.reset();
}

void XenTraceSource::Run() {
  constexpr int kMillisecondsToRead = 100, kMillisecondsToPoll = 20;
  std::array waits = {pollfd{must_end_.descriptor(), POLLIN, 0},
                      pollfd{buffers_ ? buffers_->descriptor() : -1, POLLIN, 0}};
  while (::poll(waits.data(), waits.size(), buffers_ ? kMillisecondsToRead : kMillisecondsToPoll) <=
             0 ||
         waits.front().revents == 0) {
    Step();
  }
}

void XenTraceSource::Step() {
  constexpr std::size_t kMostQueued = 1 << 18;
  const std::lock_guard one_at_a_time(step_mutex_);
  std::vector<GuestFinding> findings;
  times_.BeginRound(Clock::now(), [&](const Sample& sample) {
    findings.emplace_back(OwnedSample::CopyOf(sample));
  });
  try {
    if (buffers_) ReadBuffers(*buffers_, findings);
    FollowGuests(findings);
  } catch (const Error&) {
    findings.emplace_back(Incident{"domains-not-listed"});
  }
  const std::lock_guard lock(mutex_);
  for (GuestFinding& finding : findings) {
    const auto* const owned = std::get_if<OwnedSample>(&finding);
    if (owned != nullptr && queue_.size() >= kMostQueued) {
      const Loss loss{"queue-overflow", {1, owned->sample.weight}, owned->sample.domain};
      Loss* const last = std::get_if<Loss>(&queue_.back());
      if (last != nullptr && last->domain == loss.domain) {
        last->amount += loss.amount;
      } else {
        queue_.emplace_back(loss);
      }
    } else {
      queue_.push_back(std::move(finding));
    }
  }
}

void XenTraceSource::FollowGuests(std::vector<GuestFinding>& findings) {
  const Clock::time_point now = Clock::now();
  const GuestTracker::Update update = tracker_.Poll(now);
  for (const std::uint32_t id : update.gone) {
    followed_.erase(id);
    timeline_.Forget(id);
    times_.Forget(DomainId::Guest(id));
    findings.emplace_back(GuestGone{DomainId::Guest(id)});
  }
  findings.insert(findings.end(), update.arrived.begin(), update.arrived.end());
  const bool is_refreshed = now >= next_refresh_ || !update.arrived.empty();
  bool has_pv = false, has_hvm = false;
  for (const Hypervisor::Domain& domain : update.present) {
    Followed& guest = followed_[domain.id];
    guest.state = domain;
    if (is_refreshed) guest.is_capped = xen_->IsCapped(domain.id);
    (domain.type == Hypervisor::DomainType::kPv ? has_pv : has_hvm) = true;
    for (std::uint32_t number = 0; number < domain.vcpus; ++number) {
      Hypervisor::Vcpu vcpu;
      if (!buffers_) {
        Estimate(domain.id, guest, number);
      } else if (!timeline_.Follows({domain.id, number}) &&
                 xen_->ReadVcpu(domain.id, number, vcpu) == 0) {
        timeline_.Follow({domain.id, number}, StateOf(domain, vcpu), vcpu.cpu);
      }
    }
  }
  if (!is_refreshed) return;
  next_refresh_ = now + std::chrono::seconds(1);
  names_.clear();
  // An xentrace that cannot have the buffers has set its own mask by the time that it finds out.
  const bool wants_exits = times_.events().exits.has_value();
  if (buffers_)
    buffers_->SetMask(XenTimeline::MaskFor(wants_exits && has_hvm, wants_exits && has_pv));
}

void XenTraceSource::ReadBuffers(XenBuffers& buffers, std::vector<GuestFinding>& findings) {
  const XenTimeline::Totals totals = timeline_.Add(buffers.Take());
  const auto nanoseconds = [&](std::uint64_t cycles) {
    return static_cast<std::uint64_t>(static_cast<double>(cycles) * 1e6 / buffers.khz());
  };
  for (const auto& [key, cycles] : totals.states)
    times_.AddState(DomainId::Guest(key.id.domain), ReasonOf(key), nanoseconds(cycles));
  for (const auto& [key, tally] : totals.exits) {
    times_.AddExits(DomainId::Guest(key.id.domain), key.id.vcpu,
                    {XenExitName(is_intel_, key.reason), key.kind, key.detail, key.address},
                    {tally.count, nanoseconds(tally.time)});
  }
  if (totals.met_damage) findings.emplace_back(Incident{"damaged-buffer"});
  if (totals.lost_records == 0) return;
  findings.emplace_back(Incident{"trace-records-lost"});
  const std::lock_guard lock(mutex_);
  lost_records_ += totals.lost_records;
}

// Xen's account of the running time is exact. The rest goes to the state in which the vCPU is next
// found off a CPU.
void XenTraceSource::Estimate(std::uint32_t domain, Followed& guest, std::uint32_t vcpu) {
  Hypervisor::Vcpu now;
  if (xen_->ReadVcpu(domain, vcpu, now) != 0) return;
  const Polled latest{now.cpu_time, Clock::now()};
  Polled& polled = guest.polled.try_emplace(vcpu, latest).first->second;
  const std::uint64_t ran = now.cpu_time - std::min(polled.cpu_time, now.cpu_time);
  const std::chrono::nanoseconds passed = latest.at - polled.at;
  polled = {polled.cpu_time + ran, latest.at,
            polled.off_cpu + passed.count() - static_cast<std::int64_t>(ran)};
  const XenTimeline::VcpuId id{domain, vcpu};
  times_.AddState(DomainId::Guest(domain), ReasonOf({id, XenState::kRunning}), ran);
  if (now.running || polled.off_cpu <= 0) return;
  Reason reason = ReasonOf({id, StateOf(guest.state, now)});
  reason.is_estimate = true;
  times_.AddState(DomainId::Guest(domain), reason,
                  static_cast<std::uint64_t>(std::exchange(polled.off_cpu, 0)));
}

Reason XenTraceSource::ReasonOf(const XenTimeline::StateKey& key) {
  const Followed& guest = followed_[key.id.domain];
  switch (key.state) {
    case XenState::kRunning:
      return {Reason::kRunning, "", key.id.vcpu};
    case XenState::kRunnable:
      return {Reason::kRunnable, key.behind ? NameOf(*key.behind) : "", key.id.vcpu};
    case XenState::kBlocked:
      return {Reason::kBlocked, "", key.id.vcpu};
    case XenState::kOffline:
      break;
  }
  if (key.id.vcpu >= guest.state.online_vcpus) return {Reason::kBlocked, "offline", key.id.vcpu};
  if (guest.is_capped && !guest.state.paused) return {Reason::kRunnable, "(cap)", key.id.vcpu};
  return {Reason::kBlocked, "paused", key.id.vcpu};
}

std::string XenTraceSource::NameOf(std::uint32_t domain) {
  if (domain == XenTimeline::kIdleDomain) return "(idle CPU)";
  const auto [name, is_new] = names_.try_emplace(domain);
  if (is_new) name->second = xen_->NameOf(domain);
  return name->second.empty() ? DomainId::Guest(domain).Label() : name->second;
}

void XenTraceSource::Drain(SampleSink& sink, Drained how) {
  if (how != Drained::kRoutinely && thread_.joinable()) Step();
  std::unique_lock lock(mutex_);
  const std::vector<GuestFinding> findings = std::exchange(queue_, {});
  if (how == Drained::kForGood) lost_records_ = 0;
  lock.unlock();
  for (const GuestFinding& finding : findings) Deliver(finding, sink);
}

std::vector<std::string> XenTraceSource::Warnings() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> lines;
  if (!obstacle_.empty()) lines.push_back(obstacle_);
  if (lost_records_ != 0) {
    lines.push_back(
        fmt::format("Xen has lost {} trace records, so exits are missing and states are less "
                    "exact. Boot it with a larger tbuf_size.",
                    lost_records_));
  }
  return lines;
}

}  // namespace op
