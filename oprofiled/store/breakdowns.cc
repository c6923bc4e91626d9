// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/breakdowns.h"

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
  return task.served_id != 0 ? fmt::format("domain{}", task.served_id) : "";
}

void Breakdowns::Add(const Batch& batch, const Batch::Series& series, const Batch::Bucket& bucket,
                     const Manifest::EventName& event) {
  std::map<std::uint32_t, std::uint64_t> by_task;
  auto last = by_task.end();
  for (const Batch::Hit& hit : bucket.hits) {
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
    totals_[{key.domain, key.layer, key.event}] += samples;
    if (!key.serves.empty()) backend_totals_[{key.serves, key.layer, key.event}] += samples;
    (series.tally->domain ? guest_tasks_ : host_tasks_).Add(key, samples);
  }
}

void Breakdowns::Write(std::int64_t time) {
  const auto write_timeline = [time](Totals& totals, TimelineJournal& journal) {
    for (const auto& [key, samples] : std::exchange(totals, {})) {
      const auto& [domain, layer, event] = key;
      journal.Add({time, 1, domain, layer, event, samples});
    }
    journal.Write(time);
  };
  const std::function<void()> steps[] = {[&] { write_timeline(totals_, timeline_); },
                                         [&] { write_timeline(backend_totals_, backends_); },
                                         [&] { host_tasks_.Write(); },
                                         [&] { guest_tasks_.Write(); }};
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
