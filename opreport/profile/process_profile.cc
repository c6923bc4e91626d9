// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/process_profile.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace op::report {
namespace {

using Key = std::tuple<Domain, SampledEvent, std::int64_t, std::string, std::string>;

class Builder {
 public:
  explicit Builder(const Selection& selection) : selection_(selection) {}

  void Add(const Session& session) {
    unexplained_.clear();
    std::map<std::string, SampledEvent> events;
    for (const SelectedFile& file : selection_.files()) {
      if (file.session != &session) continue;
      const SampledEvent event = SampledEvent::Of(file);
      events.emplace(event.Key(), event);
      const auto row = ParseGuestRow(file.image->recorded, file.image->record);
      Amounts& amounts = unexplained_[{sessions().DomainOf(session, file.path().image), event}];
      amounts.all += file.Total();
      if (row ? row->layer == Layer::kApps : !file.contents.header.is_kernel) {
        amounts.in_apps += file.Total();
      }
    }
    for (const TaskCounts* tasks : {&session.host_tasks(), &session.guest_tasks()}) {
      for (const auto& [task, samples] : *tasks) {
        if (const auto event = events.find(task.event); event != events.end()) {
          AddTask(session, task, event->second, samples);
        }
      }
    }
    for (const auto& [key, amounts] : unexplained_) {
      if (amounts.all == 0) continue;
      AddRow({.domain = key.first,
              .event = key.second,
              .samples = amounts.all,
              .samples_in_apps = std::min(amounts.in_apps, amounts.all)});
    }
  }

  std::vector<ProcessRow> Finish() && {
    std::vector<ProcessRow> rows;
    rows.reserve(rows_.size());
    for (auto& [key, row] : rows_) rows.push_back(std::move(row));
    std::ranges::stable_sort(rows, [](const ProcessRow& a, const ProcessRow& b) {
      return std::tie(a.domain, a.event, b.samples) < std::tie(b.domain, b.event, a.samples);
    });
    return rows;
  }

 private:
  struct Amounts {
    std::uint64_t all = 0;
    std::uint64_t in_apps = 0;
  };

  const SessionSet& sessions() const { return selection_.session_set(); }

  void AddTask(const Session& session, const TaskKey& task, const SampledEvent& event,
               std::uint64_t samples) {
    ProcessRow row{sessions().DomainCalled(session, task.domain), event, task.pid, task.command};
    if (!sessions().Wants(row.domain)) return;
    if (!task.serves.empty()) row.serves = sessions().DomainCalled(session, task.serves);
    row.samples = samples;
    row.samples_in_apps = task.layer == Layer::kApps ? samples : 0;
    // A live session's tasks can be a second ahead of the sample files that were read.
    Amounts& left = unexplained_[{row.domain, event}];
    left.all -= std::min(left.all, row.samples);
    left.in_apps -= std::min(left.in_apps, row.samples_in_apps);
    AddRow(row);
  }

  void AddRow(const ProcessRow& row) {
    const auto [entry, is_new] = rows_.try_emplace(
        {row.domain, row.event, row.pid, row.command, row.serves ? row.serves->label : ""}, row);
    if (is_new) return;
    entry->second.samples += row.samples;
    entry->second.samples_in_apps += row.samples_in_apps;
  }

  const Selection& selection_;
  std::map<Key, ProcessRow> rows_;
  // Of one session: what its sample files hold, less what its tasks account for.
  std::map<std::pair<Domain, SampledEvent>, Amounts> unexplained_;
};

}  // namespace

std::vector<ProcessRow> BuildProcessProfile(const Selection& selection) {
  Builder builder(selection);
  for (const Session& session : selection.sessions()) builder.Add(session);
  return std::move(builder).Finish();
}

}  // namespace op::report
