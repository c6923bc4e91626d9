// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/channel.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <ctime>

#include <fmt/core.h>

#include "oprofiled/source/perf/records.h"

namespace op {
namespace {

constexpr std::uint64_t kFormatLost = 1 << 4;  // PERF_FORMAT_LOST, absent from older headers
constexpr std::size_t kProcessRingSize = 256 << 10;

std::size_t PageSize() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

struct RingSize {
  std::size_t bytes;
  std::size_t wake_at;
};

RingSize SampleRingSize(const PerfConfig& config) {
  constexpr std::size_t kDefaultSamples = 6000;
  constexpr std::size_t kTypicalDepth = 16;
  constexpr std::size_t kMaxBytes = 64 << 20;
  const auto cpus = static_cast<std::size_t>(std::max(1L, ::sysconf(_SC_NPROCESSORS_ONLN)));
  const BufferSizes& wanted = config.buffers;
  const std::size_t record =
      40 + sizeof(std::uint64_t) * std::min<std::size_t>(config.callgraph_depth, kTypicalDepth);
  const std::size_t samples = wanted.per_cpu == 0 && wanted.total == 0
                                  ? kDefaultSamples
                                  : std::max<std::size_t>(wanted.per_cpu, wanted.total / cpus);
  const std::size_t bytes = std::bit_ceil(std::clamp(samples * record, PageSize(), kMaxBytes));
  const std::size_t room = wanted.watershed != 0 ? wanted.watershed / cpus * record : bytes / 2;
  return {bytes, bytes - std::clamp(room, bytes / 8, bytes - bytes / 8)};
}

perf_event_attr CommonAttributes(std::size_t wake_at) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.disabled = 1;
  attributes.read_format = kFormatLost;
  attributes.watermark = 1;
  attributes.wakeup_watermark = static_cast<std::uint32_t>(wake_at);
  // The default clock may differ between CPUs, whose records are merged by time.
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

perf_event_attr SampleAttributes(const PerfConfig& config, const Event& event,
                                 std::size_t wake_at) {
  perf_event_attr attributes = CommonAttributes(wake_at);
  if (event.kind == Event::Kind::kTimer) {
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = std::nano::den / config.timer_hz;
  } else {
    attributes.type = event.perf.type;
    attributes.config = event.perf.config;
    attributes.config1 = event.perf.config1;
    attributes.precise_ip = event.perf.precise_ip & 3;
    attributes.sample_period = event.count;
  }
  attributes.exclude_kernel = !event.kernel;
  attributes.exclude_user = !event.user;
  attributes.sample_type = PerfDecoder::SampleFields(config.callgraph_depth);
  if (config.callgraph_depth != 0) {
    attributes.sample_max_stack = static_cast<std::uint16_t>(config.callgraph_depth + 1);
  }
  return attributes;
}

// Leaves out the newest feature that the attributes still ask for.
bool SuitOlderKernel(perf_event_attr& attributes) {
  if (attributes.read_format != 0) {
    attributes.read_format = 0;  // Linux 6.0
  } else if (attributes.build_id != 0) {
    attributes.build_id = 0;  // Linux 5.12
  } else {
    return false;
  }
  return true;
}

std::string RemedyFor(int cause) {
  switch (cause) {
    case EACCES:
    case EPERM:
      return "run as root, or lower the sysctl kernel.perf_event_paranoid";
    case ENOSYS:
      return "use a kernel built with CONFIG_PERF_EVENTS";
    case EMFILE:
      return "raise the limit on open files";
    case EBUSY:
      return "end the program that holds the counters";
    default:
      return "choose another event, or --event=TIMER";
  }
}

}  // namespace

std::unique_ptr<PerfChannel> PerfChannel::ForSamples(const PerfConfig& config, std::uint32_t cpu) {
  std::unique_ptr<PerfChannel> channel(new PerfChannel(cpu, true));
  const RingSize size = SampleRingSize(config);
  for (const auto& [index, event] : config.events) {
    channel->Add(SampleAttributes(config, event, size.wake_at), index, size.bytes, event.name);
  }
  return channel;
}

std::unique_ptr<PerfChannel> PerfChannel::ForProcesses(std::uint32_t cpu) {
  perf_event_attr attributes = CommonAttributes(kProcessRingSize / 4);
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = PerfDecoder::kProcessFields;
  attributes.sample_id_all = 1;
  attributes.exclude_kernel = 1;
  attributes.mmap = attributes.mmap2 = attributes.build_id = 1;
  attributes.comm = attributes.comm_exec = attributes.task = 1;
  std::unique_ptr<PerfChannel> channel(new PerfChannel(cpu, false));
  channel->Add(attributes, 0, kProcessRingSize, "the events that follow processes");
  return channel;
}

void PerfChannel::Add(perf_event_attr attributes, std::uint32_t index, std::size_t ring_size,
                      const std::string& name) {
  OpenEvent event{.index = index};
  do {
    event.fd.Reset(static_cast<int>(
        ::syscall(SYS_perf_event_open, &attributes, -1, cpu_, -1, PERF_FLAG_FD_CLOEXEC)));
  } while (!event.fd && errno == EINVAL && SuitOlderKernel(attributes));
  if (!event.fd || ::ioctl(event.fd.get(), PERF_EVENT_IOC_ID, &event.id) != 0 ||
      (ring_ && ::ioctl(event.fd.get(), PERF_EVENT_IOC_SET_OUTPUT, descriptor()) != 0)) {
    const int cause = errno;
    throw SystemError(cause, fmt::format("cannot open {} on CPU {}", name, cpu_), RemedyFor(cause));
  }
  if (!ring_) {
    try {
      mapping_.emplace(event.fd.get(), PageSize() + ring_size, PROT_READ | PROT_WRITE);
    } catch (const SystemError& error) {
      throw SystemError(error.cause(), "cannot map the sample buffer",
                        "lower --cpu-buffer-size, or raise the sysctl kernel.perf_event_mlock_kb");
    }
    ring_.emplace(mapping_->bytes(), PageSize());
  }
  events_.push_back(std::move(event));
}

void PerfChannel::SetEnabled(bool enabled) {
  for (const OpenEvent& event : events_) {
    ::ioctl(event.fd.get(), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
}

std::uint32_t PerfChannel::EventIndex(std::uint64_t id) const {
  const auto event = std::ranges::find(events_, id, &OpenEvent::id);
  if (event == events_.end()) throw Error("a sample names an event that was never opened");
  return event->index;
}

std::uint64_t PerfChannel::NoteLossRecord(std::uint64_t count) {
  lost_by_records_ += count;
  return RaiseLosses(lost_by_records_);
}

std::uint64_t PerfChannel::AskForLosses() {
  std::uint64_t total = 0;
  for (const OpenEvent& event : events_) {
    std::array<std::uint64_t, 2> count_and_lost{};
    if (::read(event.fd.get(), &count_and_lost, sizeof count_and_lost) == sizeof count_and_lost) {
      total += count_and_lost[1];
    }
  }
  return RaiseLosses(total);
}

std::uint64_t PerfChannel::RaiseLosses(std::uint64_t total) {
  if (total <= lost_reported_) return 0;
  return total - std::exchange(lost_reported_, total);
}

}  // namespace op
