// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/ocount/kvm_meter.h"

#include <algorithm>
#include <cerrno>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "oprofiled/ocount/report.h"
#include "oprofiled/source/proc_maps.h"

namespace op {
namespace {

// A thread's times go when it ends, so this is also the most that a guest's end can cost.
constexpr std::chrono::milliseconds kLookInterval(500);

// One that has always been idle may have no tick to show, but then it sleeps in KVM.
bool IsVcpu(const fs::path& thread) {
  const std::optional<TaskStat> stat = ReadTaskStat(thread);
  return stat && (stat->guest_ticks != 0 ||
                  TryReadFile(thread / "wchan").value_or("").starts_with("kvm_vcpu_block"));
}

// The sum of one event over vCPUs, each scaled by its own share of the counter.
class CountSum {
 public:
  void Add(const PerfReading& reading) {
    raw_ += reading;
    scaled_ += ScaledCount(reading);
  }
  const PerfReading& raw() const { return raw_; }
  std::optional<Figure> figure() const {
    if (raw_.enabled != 0 && raw_.running == 0) return std::nullopt;
    return Figure{scaled_, raw_.running < raw_.enabled, std::nullopt, raw_.share()};
  }

 private:
  PerfReading raw_;
  std::uint64_t scaled_ = 0;
};

}  // namespace

KvmMeter::KvmMeter(GuestList guests, std::vector<Event> events, Notify notify, fs::path proc)
    : events_(std::move(events)),
      notify_(std::move(notify)),
      tracker_(std::move(guests), notify_, std::move(proc)),
      totals_(events_.size()) {
  Follow(true);
}

std::optional<KvmMeter::Times> KvmMeter::ReadTimes(const fs::path& thread) {
  const std::string line = TryReadFile(thread / "schedstat").value_or("");
  const std::vector<std::string_view> words = SplitWords(line);
  if (words.size() < 3) return std::nullopt;
  return Times{ParseNumber(words[0]).value_or(0), ParseNumber(words[1]).value_or(0)};
}

std::chrono::nanoseconds KvmMeter::Step() {
  if (Clock::now() >= next_look_) {
    Follow(false);
    for (auto& [pid, watched] : watched_) ReadVcpus(watched);
  }
  return next_look_ - Clock::now();
}

void KvmMeter::Follow(bool is_start) {
  for (const std::uint32_t pid : tracker_.Ended()) {
    if (auto node = watched_.extract(pid)) ended_.push_back(TakeFrom(node.mapped()));
    tracker_.Forget(pid);
  }
  tracker_.Scan();
  for (const auto& [pid, vmm] : tracker_.guests()) {
    FindVcpus(watched_.try_emplace(pid, Watched{vmm.guest}).first->second, is_start);
  }
  next_look_ = Clock::now() + kLookInterval;
}

// A VMM has many other threads, which are left alone once all its vCPUs are found.
void KvmMeter::FindVcpus(Watched& watched, bool is_start) {
  const fs::path folder = tracker_.FolderOf(watched.guest.id) / "task";
  const bool has_all = !watched.vcpus.empty() && watched.vcpus.size() >= watched.guest.vcpus;
  const std::vector<std::uint32_t> threads = TasksIn(folder);
  std::set<std::uint32_t> others;
  for (const std::uint32_t tid : threads) {
    if (watched.vcpus.contains(tid)) continue;
    if (!(has_all && watched.others.contains(tid)) && IsVcpu(folder / std::to_string(tid))) {
      AddVcpu(watched, tid, is_start);
    } else if (watched.threads.contains(tid)) {
      others.insert(tid);
    }
  }
  watched.threads = {threads.begin(), threads.end()};
  watched.others = std::move(others);
  watched.guest.vcpus =
      std::max(watched.guest.vcpus, static_cast<std::uint32_t>(watched.vcpus.size()));
}

void KvmMeter::AddVcpu(Watched& watched, std::uint32_t tid, bool is_start) {
  const fs::path thread = tracker_.FolderOf(watched.guest.id) / "task" / std::to_string(tid);
  const std::optional<Times> times = ReadTimes(thread);
  if (!times && !ReadTaskStat(thread)) return;
  if (!times || times->running == 0) {
    throw Error("this kernel does not show its threads' times",
                "use one with CONFIG_SCHED_INFO; before Linux 5.14, without nodelayacct");
  }
  Vcpu vcpu{.taken = *times, .latest = *times};
  vcpu.counts_taken.resize(events_.size());
  try {
    const PerfTarget target{
        .threads = {tid}, .with_children = false, .guests = PerfTarget::Guests::kOnly};
    vcpu.counters.emplace(events_, target, std::vector<std::uint32_t>()).Start();
  } catch (const SystemError& error) {
    if (error.cause() == ESRCH) return;
    if (is_start) throw;
    notify_(fmt::format("Domain {} is not counted: {}.", watched.guest.id, error.Describe()));
  }
  watched.vcpus.emplace(tid, std::move(vcpu));
}

void KvmMeter::ReadVcpus(Watched& watched) const {
  const fs::path threads = tracker_.FolderOf(watched.guest.id) / "task";
  for (auto& [tid, vcpu] : watched.vcpus) {
    const std::optional<Times> times = ReadTimes(threads / std::to_string(tid));
    vcpu.has_ended = vcpu.has_ended || !times || times->running < vcpu.latest.running;
    if (times && !vcpu.has_ended) vcpu.latest = *times;
  }
}

DomainUsage KvmMeter::TakeFrom(Watched& watched) {
  ReadVcpus(watched);
  DomainUsage usage{watched.guest.id, watched.guest.name, watched.guest.vcpus};
  std::uint64_t waiting = 0;
  std::vector<CountSum> sums(events_.size());
  bool is_counted = true;
  for (auto& [tid, vcpu] : watched.vcpus) {
    usage.running += vcpu.latest.running - vcpu.taken.running;
    waiting += vcpu.latest.waiting - std::min(vcpu.latest.waiting, vcpu.taken.waiting);
    vcpu.taken = vcpu.latest;
    is_counted = is_counted && vcpu.counters;
    if (!vcpu.counters) continue;
    for (const auto& [place, event, reading] : vcpu.counters->Read()) {
      sums[event].Add(reading - std::exchange(vcpu.counts_taken[event], reading));
    }
  }
  std::erase_if(watched.vcpus, [](const auto& entry) { return entry.second.has_ended; });
  usage.waiting = Figure{waiting};
  for (std::size_t event = 0; event < sums.size(); ++event) {
    usage.counts.push_back(is_counted ? sums[event].figure() : std::nullopt);
    totals_[event] += sums[event].raw();
  }
  return usage;
}

std::vector<DomainUsage> KvmMeter::Take() {
  std::vector<DomainUsage> usages = std::exchange(ended_, {});
  for (auto& [pid, watched] : watched_) usages.push_back(TakeFrom(watched));
  return usages;
}

std::vector<std::string> KvmMeter::Warnings() const {
  std::vector<std::string> lines;
  for (std::size_t index = 0; index < events_.size(); ++index) {
    if (events_[index].kind != Event::Kind::kHardware) continue;
    std::string trouble = TroubleWith(events_[index], totals_[index]);
    if (!trouble.empty()) lines.push_back(std::move(trouble));
  }
  return lines;
}

}  // namespace op
