// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/breakdowns.h"

#include <ctime>
#include <functional>
#include <map>

#include "libop/model/measure.h"

namespace op {
namespace {

std::string NameOf(const fs::path& side_file) { return side_file.filename().string(); }

}  // namespace

Breakdowns::Breakdowns(const Directory& meta, ManifestKeeper& names, const Manifest& recording,
                       const Notify& notify)
    : names_(names),
      timeline_(meta, NameOf(SessionPaths{}.timeline()), notify),
      backends_(meta, NameOf(SessionPaths{}.backends()), notify),
      host_tasks_(meta, NameOf(SessionPaths{}.host_tasks()), TaskJournal::Readers::kAll, notify),
      guest_tasks_(meta, NameOf(SessionPaths{}.guest_tasks()), TaskJournal::Readers::kOperators,
                   notify) {
  for (const Manifest::Event& event : recording.events) {
    measures_.push_back(
        Measure{event.stored.name, event.stored.unit_mask, event.stored.count}.Key());
  }
}

void Breakdowns::Add(const Batch::Bucket& bucket) {
  for (const HitCounts::Hit& hit : bucket.counts.Hits()) {
    if (hit.row >= weights_.size()) weights_.resize(hit.row + 1);
    weights_[hit.row] += hit.weight;
  }
}

void Breakdowns::AddRows(const Batch& batch) {
  std::map<DomainId, DomainId> renamed;
  for (const auto& [guest, id] : batch.guests()) renamed[id] = names_.IdOf(guest);
  const auto in_session = [&](DomainId id) { return renamed.try_emplace(id, id).first->second; };

  const std::vector<std::uint64_t> weights = std::exchange(weights_, {});
  for (std::uint32_t number = 0; number < weights.size(); ++number) {
    if (weights[number] == 0) continue;
    const Row& row = batch.row(number);
    TaskKey key{in_session(row.domain), row.task, std::nullopt, row.layer,
                measures_.at(row.measure)};
    timeline_.Add({row.time.start, 1, key.domain, row.layer, key.event, weights[number]});
    if (row.serves) {
      key.serves = in_session(*row.serves);
      backends_.Add({row.time.start, 1, *key.serves, row.layer, key.event, weights[number]});
    }
    (row.domain.is_host() ? host_tasks_ : guest_tasks_).Add(key, weights[number]);
  }
}

void Breakdowns::Write(const Batch& batch) {
  AddRows(batch);
  const std::int64_t now = std::time(nullptr);
  const std::function<void()> steps[] = {
      [&] { timeline_.Write(now); }, [&] { backends_.Write(now); }, [&] { host_tasks_.Write(); },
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
