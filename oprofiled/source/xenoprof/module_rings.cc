// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/ioctl.h>

#include <cerrno>

#include "kernel-module/abi.h"
#include "oprofiled/source/perf/perf_source.h"
#include "oprofiled/source/perf/relay.h"
#include "oprofiled/source/xenoprof/calls.h"
#include "oprofiled/source/xenoprof/own_rings.h"

namespace op {
namespace {

using xenoprof::Op;

class ModuleRings final : public OwnRings, private PerfRelay {
 public:
  ModuleRings(Config config, PerfConfig perf, const Notify& notify)
      : OwnRings(std::move(config)), device_(::open("/dev/" OPROFILE_DEVICE, O_RDWR | O_CLOEXEC)) {
    if (!device_) {
      throw SystemError(errno, "cannot open /dev/" OPROFILE_DEVICE,
                        errno == EBUSY ? "another profiler is using xenoprof: end it" : "");
    }
    if (Ask(OPROFILE_GET_INFO, &info_) != 0 || info_.version != OPROFILE_ABI_VERSION) {
      throw Error("the loaded module oprofile.ko is of another release",
                  "run opcontrol --deinit, and install this release's");
    }
    perf.relay = this;
    perf_.emplace(std::move(perf), notify);
  }

  void Drop() override { Ask(OPROFILE_DROP_RINGS); }
  void Join() override {
    if (const int cause = Ask(OPROFILE_JOIN)) throw xenoprof::Refusal(Op::kEnableVirq, cause);
  }
  void Leave() override { Ask(OPROFILE_LEAVE); }

  void Start(SampleSink& sink) override {
    OwnRings::Start(sink);
    perf_->Start(sink);
  }
  void Stop() override {
    Flush();
    perf_->Stop();
    OwnRings::Stop();
  }
  std::vector<std::string> Warnings() const override {
    std::vector<std::string> lines = OwnRings::Warnings();
    std::ranges::move(perf_->Warnings(), std::back_inserter(lines));
    return lines;
  }

 private:
  int Ask(unsigned long request, void* argument = nullptr) const {
    return ::ioctl(device_.get(), request, argument) == 0 ? 0 : errno;
  }

  xenoprof::Rings Map(const xenoprof::Rings& noted) override {
    oprofile_rings place{noted.machine_address, static_cast<std::uint32_t>(noted.count),
                         static_cast<std::uint32_t>(noted.stride)};
    if (const int cause = Ask(OPROFILE_TAKE_RINGS, &place)) {
      throw xenoprof::Refusal(Op::kGetBuffer, cause);
    }
    return {0, static_cast<std::int32_t>(place.count), static_cast<std::int32_t>(place.stride),
            place.machine_address};
  }

  void Flush() {
    std::uint64_t lost = 0;
    Ask(OPROFILE_FLUSH, &lost);
    lost_ += lost;
  }

  void Read(SampleSink* sink, MappedRings::Writer /*writer*/) override {
    if (is_started() || sink == nullptr) Flush();
    const std::uint64_t lost = std::exchange(lost_, 0);
    if (sink == nullptr) return;
    if (lost != 0) sink->OnLoss({"buffer-overflow", {lost, lost}});
    perf_->Drain(*sink, Drained::kRoutinely);
  }

  perf_event_attr Carrier() const override {
    perf_event_attr attributes = PerfEvent::EveryOne(PERF_TYPE_TRACEPOINT, info_.tracepoint);
    // Those would be the callers of the module's interrupt handler.
    attributes.exclude_callchain_kernel = attributes.exclude_callchain_user = 1;
    return attributes;
  }

  void OnRecord(const Sample& seen, Bytes payload, SampleSink& sink) override {
    const auto relayed = Load<oprofile_sample>(payload, info_.sample_offset);
    const auto locator = Load<std::uint32_t>(payload, info_.callers_offset);
    callers_.clear();
    for (ByteReader reader(Slice(payload, locator & 0xffff, locator >> 16));
         !reader.rest().empty();) {
      callers_.push_back(reader.Read<std::uint64_t>());
    }
    std::optional<Sample> sample = decoder().Decode(
        kHost, relayed.vcpu, {relayed.address, relayed.mode, relayed.counter}, callers_, sink);
    if (!sample) return;
    sample->time = seen.time;
    if (sample->mode != Mode::kHypervisor) {
      sample->pid = seen.pid;
      sample->tid = seen.tid;
    }
    sink.OnSample(*sample);
  }

  UniqueFd device_;
  oprofile_info info_{};
  std::optional<PerfSource> perf_;
  std::vector<std::uint64_t> callers_;
  std::uint64_t lost_ = 0;
};

}  // namespace

std::unique_ptr<OwnRings> OwnRings::ThroughModule(Config config, PerfConfig perf,
                                                  const Notify& notify) {
  return std::make_unique<ModuleRings>(std::move(config), std::move(perf), notify);
}

}  // namespace op
