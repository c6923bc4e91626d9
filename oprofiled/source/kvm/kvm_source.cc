// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/kvm/kvm_source.h"

#include <fmt/core.h>

#include "libop/base/text.h"
#include "oprofiled/source/guest_title.h"
#include "oprofiled/source/kvm/vmm_memory.h"
#include "oprofiled/source/perf/perf_source.h"

namespace op {
namespace {

constexpr std::chrono::milliseconds kCheckInterval(500);
// If guests have run for this many periods of the timer, and perf has seen none, it never will.
constexpr double kPeriodsOfTrial = 200;
// Their time is known only in ticks, of which a few prove nothing.
constexpr double kSignificantSeconds = 0.2;

// Both of KVM's modules can be built in, so their presence says nothing.
bool HasIntelVirtualization() {
  return TryReadFile("/proc/cpuinfo").value_or("").find(" vmx") != std::string::npos;
}

}  // namespace

KvmHost KvmHost::OfThisMachine(const Notify& notify) {
  return {"/proc",
          [notify](PerfConfig config) {
            return std::make_unique<PerfSource>(std::move(config), notify);
          },
          [] { return TimerExits(KernelTraceFormats(), HasIntelVirtualization()); }};
}

KvmSource::KvmSource(PerfConfig perf, GuestList guests, KvmRoute route, KvmHost host, Notify notify)
    : config_(std::move(perf)),
      route_(route),
      host_(std::move(host)),
      notify_(std::move(notify)),
      tracker_(std::move(guests), notify_, host_.proc) {
  for (auto& [index, event] : config_.events) {
    if (event.kind != Event::Kind::kTimer) continue;
    timer_ = index;
    // To the timer, all of a guest is the host's kernel. Samples are filtered by mode later.
    event.kernel = true;
  }
  if (config_.callgraph_depth != 0) notify_("KVM guests get no call graphs.");
  config_.filter = this;
  if (route_ == KvmRoute::kExits) exits_ = host_.open_exits();
  perf_ = OpenPerf(exits_);
  route_is_settled_ = route_ != KvmRoute::kAuto || !timer_;
}

std::unique_ptr<SampleSource> KvmSource::OpenPerf(const std::optional<TimerExits>& exits) {
  PerfConfig config = config_;
  if (exits) config.tracepoints = exits->tracepoints();
  return host_.open_perf(std::move(config));
}

void KvmSource::Start(SampleSink& sink) {
  for (const std::uint32_t pid : tracker_.Ended()) Forget(pid, sink);
  tracker_.Scan();
  for (const auto& [pid, vmm] : tracker_.guests()) Watch(pid, sink).ticks_before = GuestTicks(pid);
  perf_->Start(sink);
  sampling_ = true;
}

void KvmSource::Stop() {
  perf_->Stop();
  roster_.AwaitKernels();
  sampling_ = false;
}

void KvmSource::Drain(SampleSink& sink, Drained how) {
  const bool is_check_due = Clock::now() >= next_check_;
  // Before the rings are read, which then hold the last samples of those that have ended.
  const std::vector<std::uint32_t> ended =
      is_check_due ? tracker_.Ended() : std::vector<std::uint32_t>();
  roster_.PassOnKernels(sink);
  perf_->Drain(sink, how);
  if (exits_ && (how == Drained::kForGood || !sampling_)) exits_->Reset(DeliverTo(sink));
  for (const std::uint32_t pid : ended) Forget(pid, sink);
  if (how == Drained::kForGood) {
    for (auto& [pid, watched] : roster_.all()) watched = {.ticks_before = GuestTicks(pid)};
  }
  if (!is_check_due) return;
  next_check_ = Clock::now() + kCheckInterval;
  if (exits_) exits_->Expire(DeliverTo(sink));
  if (sampling_ && !route_is_settled_) CheckRoute(sink);
}

KvmSource::Watched& KvmSource::Watch(std::uint32_t pid, SampleSink& sink) {
  if (Watched* const known = roster_.Find(pid)) return *known;
  has_watched_any_ = true;
  const Vmm& vmm = tracker_.guests().at(pid);
  Watched& watched = roster_.Admit(vmm.guest, sink, Watched{.ticks_before = GuestTicks(pid)});
  try {
    roster_.UseMemory(pid, {.read = OpenGuestRam(tracker_.FolderOf(pid), vmm.machine),
                            .is_booting = vmm.guest.is_new});
  } catch (const Error& error) {
    sink.OnGuestKernelRead(DomainId::Guest(pid),
                           std::make_shared<GuestKernel>(GuestKernel{.problem = error.Describe()}));
  }
  return watched;
}

void KvmSource::Forget(std::uint32_t pid, SampleSink& sink) {
  tracker_.Forget(pid);
  roster_.Dismiss(pid, sink);
}

void KvmSource::OnSample(const Sample& sample, SampleSink& sink) {
  route_is_settled_ = route_is_settled_ || sample.domain != kHost;
  if (exits_ && sample.event == timer_) return exits_->OnTimerSample(sample, DeliverTo(sink));
  Forward(sample, sink);
}

void KvmSource::OnTrace(const TraceRecord& record, SampleSink& sink) {
  if (exits_) exits_->OnTrace(record, DeliverTo(sink));
}

void KvmSource::OnTracesLost(SampleSink& sink) {
  sink.OnIncident({"exit-records-lost"});
  if (exits_) exits_->Reset(DeliverTo(sink));
}

TimerExits::Deliver KvmSource::DeliverTo(SampleSink& sink) {
  return [this, &sink](const Sample& sample, bool is_paired) {
    if (is_paired || sample.domain == kHost || !tracker_.Consider(sample.pid)) {
      return Forward(sample, sink);
    }
    // The host was handling another kind of exit, and perf has not kept the host's address.
    Watch(sample.pid, sink);
    sink.OnLoss({"other-exit", {1, sample.weight}, DomainId::Guest(sample.pid)});
  };
}

void KvmSource::Forward(const Sample& sample, SampleSink& sink) {
  const std::uint32_t pid = sample.pid;
  if (sample.domain == kHost || !tracker_.Consider(pid)) return sink.OnSample(sample);
  Watched& watched = Watch(pid, sink);
  ++watched.samples;
  watched.has_only_low_user_samples &= sample.mode == Mode::kUser && sample.address >> 32 == 0;
  // KVM's word on the mode can contradict the address, as under a nested hypervisor. A 64-bit
  // system keeps its kernel in the upper half, so there the address decides, as it does for exits.
  watched.uses_upper_half |= IsUpperHalf(sample.address);
  Mode mode = sample.mode;
  if (watched.uses_upper_half && !(exits_ && exits_->tells_mode())) {
    mode = IsUpperHalf(sample.address) ? Mode::kKernel : Mode::kUser;
  }
  if (mode != sample.mode) sink.OnIncident({"mode-corrected", DomainId::Guest(pid)});
  roster_.OnSample(pid, sample.address);
  sink.OnSample({.event = sample.event,
                 .weight = sample.weight,
                 .address = sample.address,
                 .mode = mode,
                 .cpu = sample.cpu,
                 .domain = DomainId::Guest(pid),
                 .vcpu = sample.vcpu,
                 .time = sample.time});
}

std::uint64_t KvmSource::GuestTicks(std::uint32_t pid) const {
  return ReadTaskStat(tracker_.FolderOf(pid)).value_or(TaskStat()).guest_ticks;
}

double KvmSource::SecondsInGuest(std::uint32_t pid, const Watched& watched) const {
  const std::uint64_t ticks = std::max(GuestTicks(pid), watched.ticks_before);
  return static_cast<double>(ticks - watched.ticks_before) /
         static_cast<double>(::sysconf(_SC_CLK_TCK));
}

// Nothing says in advance whether a kernel gives guest samples, so this waits for the evidence.
void KvmSource::CheckRoute(SampleSink& sink) {
  if (roster_.all().empty()) tracker_.Scan();  // with no guest samples, nothing else would find one
  double seconds = 0;
  for (const auto& [pid, vmm] : tracker_.guests()) seconds += SecondsInGuest(pid, Watch(pid, sink));
  if (seconds < kSignificantSeconds || seconds * config_.timer_hz < kPeriodsOfTrial) return;
  perf_->Drain(sink, Drained::kRoutinely);
  if (std::exchange(route_is_settled_, true)) return;
  std::optional<TimerExits> exits;
  std::unique_ptr<SampleSource> perf;
  try {
    exits = host_.open_exits();
    perf = OpenPerf(exits);
  } catch (const Error& error) {
    return notify_(fmt::format("perf gives no guest samples here, and {}.", error.Describe()));
  }
  perf_->Stop();
  perf_->Drain(sink, Drained::kRoutinely);
  perf_ = std::move(perf);
  exits_ = std::move(exits);
  perf_->Start(sink);
  sink.OnIncident({"switched-to-kvm-exit"});
  notify_(
      fmt::format("perf gives no guest samples here, so they now come from KVM's exits. The "
                  "guests' first {:.1f} s count for their VMMs: --source=kvm-exit avoids that.",
                  seconds));
}

std::vector<std::string> KvmSource::Status() const {
  std::vector<std::string> lines = perf_->Status();
  lines.emplace_back(exits_ ? "Source: kvm-exit" : "Source: perf, with KVM's guest samples");
  for (const auto& [pid, watched] : roster_.all()) {
    lines.push_back(fmt::format("{}: {} samples",
                                PassiveTitle(pid, tracker_.guests().at(pid).guest.name),
                                watched.samples));
  }
  return lines;
}

std::vector<std::string> KvmSource::Warnings() const {
  std::vector<std::string> lines = perf_->Warnings();
  for (const auto& [pid, watched] : roster_.all()) {
    const std::string title = PassiveTitle(pid, tracker_.guests().at(pid).guest.name);
    if (exits_ && watched.samples != 0 && watched.has_only_low_user_samples) {
      lines.push_back(title +
                      " ran only at 32-bit addresses. If its kernel is there too, KVM's exits "
                      "cannot tell it from its programs, and all counts as -apps.");
    }
    if (watched.samples != 0) continue;
    const double seconds = SecondsInGuest(pid, watched);
    std::string reason = "it was idle or paused";
    if (seconds >= kSignificantSeconds) {
      reason = fmt::format("it ran for {:.1f} s, but no event was seen in it{}", seconds,
                           exits_ ? "" : "; try --source=kvm-exit");
    }
    lines.push_back(fmt::format("{} gave no sample: {}.", title, reason));
  }
  if (!has_watched_any_) lines.emplace_back("No guest was running, so none gave a sample.");
  return lines;
}

}  // namespace op
