// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/breakdowns.h"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

namespace op {
namespace {

std::string NameOf(const fs::path& side_file) { return side_file.filename().string(); }

}  // namespace

Breakdowns::Breakdowns(const Directory& meta, ManifestKeeper& names, const Notify& notify)
    : names_(names),
      timeline_(meta, NameOf(SessionPaths{}.timeline()), notify),
      backends_(meta, NameOf(SessionPaths{}.backends()), notify),
      host_tasks_(meta, NameOf(SessionPaths{}.host_tasks()), TaskJournal::Readers::kAll, notify),
      guest_tasks_(meta, NameOf(SessionPaths{}.guest_tasks()), TaskJournal::Readers::kOperators,
                   notify) {}

std::string Breakdowns::GuestServedBy(const Batch::Task& task) {
  if (task.served_guest) return names_.DomainLabel(task.served_guest);
  // In an earlier or a later run, a recorded guest may have the same id.
  return task.served_id != 0 ? fmt::format("domain{}@unlisted", task.served_id) : "";
}

void Breakdowns::Add(const Batch& batch, const Batch::Series& series, const Batch::Bucket& bucket,
                     const Manifest::EventName& event) {
  std::map<std::uint32_t, std::uint64_t> by_task;
  auto last = by_task.end();
  for (const HitCounts::Hit& hit : bucket.counts.Hits()) {
    if (last == by_task.end() || last->first != hit.task)
      last = by_task.try_emplace(hit.task).first;
    last->second += hit.weight;
  }

  TaskKey key{.domain = names_.DomainLabel(series.tally->domain),
              .layer = series.layer,
              .event = fmt::format("{}.{}.{}", event.name, event.count, event.unit_mask)};
  for (const auto& [number, samples] : by_task) {
    const Batch::Task& task = batch.task(number);
    key.pid = task.pid;
    key.command = task.command;
    key.serves = GuestServedBy(task);
    totals_[{key.domain, key.layer, key.event, key.serves}] += samples;
    (series.tally->domain ? guest_tasks_ : host_tasks_).Add(key, samples);
  }
}

void Breakdowns::Write(const Stretch& taken) {
  // A late batch is spread over its seconds, or the first would seem to have had all the work.
  constexpr std::int64_t kMostSeconds = 60;  // the clock may have been set
  const auto seconds = static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(taken.end - taken.start, 1, kMostSeconds));
  for (const auto& [key, samples] : std::exchange(totals_, {})) {
    const auto& [domain, layer, event, serves] = key;
    for (std::uint32_t second = 0; second < seconds && second < samples; ++second) {
      const std::uint64_t share = samples / seconds + (second < samples % seconds ? 1 : 0);
      timeline_.Add({taken.start + second, 1, domain, layer, event, share});
      if (!serves.empty()) backends_.Add({taken.start + second, 1, serves, layer, event, share});
    }
  }
  const std::function<void()> steps[] = {
      [&] { timeline_.Write(taken.start); }, [&] { backends_.Write(taken.start); },
      [&] { host_tasks_.Write(); }, [&] { guest_tasks_.Write(); }};
  std::exception_ptr failure;
  for (const auto& step : steps) {
    try {
      step();
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace op
