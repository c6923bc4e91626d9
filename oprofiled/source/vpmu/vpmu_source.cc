// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/vpmu/vpmu_source.h"

#include <algorithm>

#include <fmt/core.h>

#include "libop/events/event_table.h"
#include "oprofiled/source/perf/cpus.h"

namespace op {
namespace {

Mode ModeOf(const PmuTag& tag) {
  if (tag.domain == PmuTag::kXen) return Mode::kHypervisor;
  const bool is_user =
      (tag.flags & PmuTag::kPvFlag) != 0 ? (tag.flags & PmuTag::kUserFlag) != 0 : tag.ring == 3;
  return is_user ? Mode::kUser : Mode::kKernel;
}

void RequireCountable(const Event& event) {
  const char* obstacle = nullptr;
  if ((event.perf.config & EventSelect::kAnyThread) != 0)
    obstacle = "it counts the other thread too";
  if (event.perf.config1 != 0) obstacle = "it needs an extra register";
  if (event.perf.precise_ip != 0) obstacle = "it is a precise event";
  if (obstacle == nullptr) return;
  throw Error(fmt::format("vpmu cannot count {}: {}", event.name, obstacle),
              "choose another event");
}

}  // namespace

VpmuSource::VpmuSource(Parts parts, VpmuConfig config, const Notify& notify)
    : xen_(std::move(parts.xen)),
      tagger_(std::move(parts.tagger)),
      open_perf_(std::move(parts.open_perf)),
      config_(std::move(config)),
      guests_(*xen_, config_.guests, config_.hvm_addresses_are_stale, config_.reads_kernels,
              notify) {
  for (auto& [index, event] : config_.perf.events) {
    if (event.kind != Event::Kind::kHardware) continue;
    RequireCountable(event);
    // The counters know only rings, and a PV kernel runs in ring 3. Samples are filtered by mode.
    event.kernel = event.user = true;
  }
  RequirePinnedDom0(*xen_, OnlineCpus());
  mode_.emplace(config_.claim_folder, config_.mode_file);
  OpenPerf();
}

void VpmuSource::OpenPerf() {
  PerfConfig perf = config_.perf;
  if (tagger_) {
    perf.relay = this;
  } else {
    const std::vector<std::uint32_t> cpus = OnlineCpus();
    perf.unsampled_cpus = {cpus.begin(), cpus.end()};
  }
  perf_ = open_perf_(std::move(perf));
}

void VpmuSource::Pause(SampleSink& sink) {
  perf_->Stop();
  paused_ = std::chrono::steady_clock::now();
  perf_->Drain(sink, Drained::kRoutinely);
}

void VpmuSource::Resume(const Pace& pace, SampleSink& sink) {
  for (auto& [index, event] : config_.perf.events) event.count = pace.counts.at(index);
  config_.perf.unsampled_cpus = pace.unsampled_cpus;
  OpenPerf();
  perf_->Start(sink);
  sink.OnGap(
      std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - paused_));
}

perf_event_attr VpmuSource::Carrier() const {
  return PerfEvent::EveryOne(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
}

void VpmuSource::OnCarrierOpened(std::uint32_t cpu, int descriptor) {
  if (const int cause = tagger_->SetOutput(cpu, descriptor)) {
    throw SystemError(cause, fmt::format("cannot give vpmu a buffer on CPU {}", cpu));
  }
}

void VpmuSource::OnEventOpened(std::uint32_t index, const Event& event, int descriptor) {
  if (event.kind != Event::Kind::kHardware) return;
  if (const int cause = tagger_->Tag(descriptor, index)) {
    throw SystemError(cause, "cannot put vpmu's BPF program on " + event.name,
                      "use a kernel with CONFIG_BPF_EVENTS and CONFIG_KALLSYMS_ALL");
  }
}

void VpmuSource::OnRecord(const Sample& seen, Bytes payload, SampleSink& sink) {
  const auto tag = Load<PmuTag>(payload, 0);
  if (tag.cpu != seen.cpu) {
    sink.OnIncident({"dom0-unpinned"});
    was_unpinned_ = true;
  }
  if (tag.domain == PmuTag::kXen && tag.address == config_.hvm_exit_address) {
    ++unnamed_samples_;
    return sink.OnLoss({"guest-not-named", {1, 1}});
  }
  Sample sample{.event = tag.event,
                .address = tag.address,
                .mode = ModeOf(tag),
                .cpu = tag.cpu,
                .vcpu = tag.vcpu,
                .pid = kUnknownTask,
                .time = seen.time};
  if (tag.domain == PmuTag::kSelf) {
    sample.pid = seen.pid;
    sample.tid = seen.tid;
    sample.callers = seen.callers;
  } else if (tag.domain != PmuTag::kXen && tag.domain != 0) {
    sample.domain = DomainId::Guest(tag.domain);
    return guests_.Deliver(sample, sink);
  }
  sink.OnSample(sample);
}

void VpmuSource::FollowGuests(SampleSink& sink) {
  guests_.Follow(sink, [] {});
  for (auto& [id, passive] : guests_.all()) {
    if (config_.hvm_addresses_are_stale && passive.state.type != Hypervisor::DomainType::kPv &&
        passive.refusal.empty()) {
      passive.refusal = "on AMD, vpmu names only PV guests";
      sink.OnIncident({"guest-not-sampled", DomainId::Guest(id)});
    }
  }
}

void VpmuSource::Start(SampleSink& sink) {
  FollowGuests(sink);
  guests_.Restart();
  unnamed_samples_ = 0;
  was_unpinned_ = false;
  xen_->ReadClockRate(real_mhz_);  // so that the next reading begins here
  perf_->Start(sink);
  sampling_ = true;
}

void VpmuSource::Stop() {
  perf_->Stop();
  sampling_ = false;
  if (xen_->ReadClockRate(real_mhz_) != 0) real_mhz_ = config_.cpu_mhz;
  guests_.ReadStates();
  guests_.Finish();
}

void VpmuSource::Drain(SampleSink& sink, Drained how) {
  guests_.PassOnKernels(sink);
  perf_->Drain(sink, how);
  if (how == Drained::kForGood) guests_.Restart();
  if (!sampling_ || !guests_.IsDue()) return;
  try {
    FollowGuests(sink);
  } catch (const Error&) {
    sink.OnIncident({"domains-not-listed"});
  }
}

// An overflow stops a CPU's counters until dom0 has run there, and nothing counts what they miss.
std::string VpmuSource::CoverageOf(const PassiveGuests::Passive& passive) const {
  const auto& events = config_.perf.events;
  const auto cycles = std::ranges::find_if(events, [](const PerfConfig::IndexedEvent& entry) {
    return entry.event.kind == Event::Kind::kHardware && entry.event.counts_cycles;
  });
  if (cycles == events.end()) return "coverage unknown without a cycles event";
  const double seconds =
      static_cast<double>(passive.state.cpu_time - passive.cpu_time_at_start) / 1e9;
  if (seconds == 0 || real_mhz_ == 0) return "coverage unknown";
  const auto found = passive.samples.find(cycles->index);
  const double counted =
      found == passive.samples.end() ? 0 : static_cast<double>(found->second) * cycles->event.count;
  return fmt::format("covering an estimated {:.0f}% of its {:.1f} s on a CPU",
                     100 * counted / (seconds * real_mhz_ * 1e6), seconds);
}

std::vector<std::string> VpmuSource::Status() const {
  std::vector<std::string> lines = perf_->Status();
  lines.insert(lines.begin(), "Source: vpmu");
  for (const auto& [id, passive] : guests_.all()) {
    lines.push_back(fmt::format("{}: {} samples", passive.Title(), passive.TotalSamples()));
  }
  return lines;
}

std::vector<std::string> VpmuSource::Warnings() const {
  std::vector<std::string> lines = perf_->Warnings();
  std::ranges::move(guests_.Warnings(), std::back_inserter(lines));
  for (const auto& [id, passive] : guests_.all()) {
    if (passive.samples.empty()) continue;
    lines.push_back(fmt::format("{} gave {} samples, {}.", passive.Title(), passive.TotalSamples(),
                                CoverageOf(passive)));
  }
  if (unnamed_samples_ != 0) {
    lines.push_back(fmt::format(
        "{} samples fell in PVH or HVM guests, which vpmu cannot name on AMD. They are counted as "
        "lost.",
        unnamed_samples_));
  }
  if (was_unpinned_) {
    lines.emplace_back(
        "A vCPU of dom0 left its CPU, so counts are missing. Pin vCPU N to CPU N again.");
  }
  return lines;
}

}  // namespace op
