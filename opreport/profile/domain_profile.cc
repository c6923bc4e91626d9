// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/domain_profile.h"

#include <algorithm>
#include <numeric>

#include "opreport/select/paths.h"

namespace op::report {
namespace {

using Rows = DomainProfile::Rows;
using State = LayerCounts::State;
using Samples = decltype(LayerCounts::samples);

std::size_t PartOf(Layer layer) { return static_cast<std::size_t>(layer); }

std::uint64_t Sum(const Samples& samples) {
  return std::accumulate(samples.begin(), samples.end(), std::uint64_t{0});
}

// Takes up to `wanted` from a cell.
std::uint64_t Take(std::uint64_t& cell, std::uint64_t wanted) {
  const std::uint64_t taken = std::min(cell, wanted);
  cell -= taken;
  return taken;
}

// The side files' entries of one session, in the terms of a selection.
class EntryReader {
 public:
  EntryReader(const Selection& selection, const Session& session)
      : sessions_(selection.session_set()), session_(session) {
    for (const SelectedFile& file : selection.files()) {
      if (file.session != &session) continue;
      const SampledEvent event = SampledEvent::Of(file);
      events_.emplace(event.Key(), event);
    }
  }

  const std::map<std::string, SampledEvent>& events() const { return events_; }

  // The entry's row, or nullptr if its event is not selected.
  LayerCounts* Find(const TimelineEntry& entry, Rows& rows) {
    const auto event = events_.find(entry.event);
    return event != events_.end() ? &rows[{DomainOf(entry), event->second}] : nullptr;
  }

  // Moves an entry of the backends from the host's row to the guest's.
  void ChargeToGuest(const TimelineEntry& entry, Rows& rows) {
    LayerCounts* const guest = Find(entry, rows);
    if (guest == nullptr) return;
    Samples& host = rows[{session_.owner(), events_.at(entry.event)}].samples;
    if (!sessions_.Wants(session_.owner())) {
      guest->samples[LayerCounts::kBackend] += entry.samples;
      return;
    }
    std::uint64_t moved = Take(host[PartOf(entry.layer)], entry.samples);
    // By their names alone, modules can look like the kernel.
    if (entry.layer == Layer::kModules) {
      moved += Take(host[LayerCounts::kKernel], entry.samples - moved);
    }
    guest->samples[LayerCounts::kBackend] += moved;
  }

 private:
  const Domain& DomainOf(const TimelineEntry& entry) {
    const auto [known, is_new] = domains_.try_emplace(entry.domain);
    if (is_new) known->second = sessions_.DomainCalled(session_, entry.domain);
    return known->second;
  }

  const SessionSet& sessions_;
  const Session& session_;
  std::map<std::string, SampledEvent> events_;
  std::map<std::string, Domain> domains_;
};

// One session's part of the table. The sample files give the totals. Their names give the layers
// too, but the timeline knows better, where it is of the same samples.
class SessionTable {
 public:
  SessionTable(const Selection& selection, const Session& session)
      : selection_(selection), session_(session), reader_(selection, session) {
    AddFiles();
    if (!selection.is_narrowed()) AddSideFiles();
    for (const Ledger ledger = session.ledger().value_or(Ledger());
         const auto& account : ledger.accounts) {
      if (account.incidents.contains("guest-not-sampled") && account.stored.samples == 0) continue;
      sources_.emplace(selection.session_set().DomainCalled(session, account.domain),
                       account.source);
    }
    // A host that gave no sample has no account.
    for (const std::string& source : session.Sources()) {
      if (SeesXen(source)) sources_.emplace(session.owner(), source);
    }
    std::set<Domain> domains = {session.owner()};
    for (const Domain& guest : session.Guests()) {
      domains.insert(selection.session_set().DomainCalled(session, guest.label));
    }
    for (const Domain& domain : domains) {
      for (const auto& [key, event] : reader_.events())
        Judge(domain, event, rows_[{domain, event}]);
    }
  }

  const Rows& rows() const { return rows_; }

 private:
  void AddFiles() {
    for (const SelectedFile& file : selection_.files()) {
      if (file.session != &session_) continue;
      const Image& image = *file.image;
      const auto row = ParseGuestRow(image.recorded, image.record);
      const Layer layer = row ? row->layer : OwnLayerOf(file);
      const Domain domain = selection_.session_set().DomainOf(session_, file.path().image);
      rows_[{domain, SampledEvent::Of(file)}].samples[PartOf(layer)] += file.Total();
      if (layer == Layer::kHypervisor || row) has_xen_rows_ = true;
      const bool has_image = image.recorded.kind == ImageName::Kind::kFile ||
                             (image.record != nullptr && !image.record->snapshot.empty());
      if (layer == Layer::kKernel && (row ? !has_image : image.recorded.name == "no-vmlinux")) {
        modules_look_like_kernel_.insert(domain);
      }
    }
  }

  Layer OwnLayerOf(const SelectedFile& file) const {
    if (!file.contents.header.is_kernel) return Layer::kApps;
    const ImageName& image = file.path().image;
    const std::string_view name = BaseName(image.name).substr(0, BaseName(image.name).find('@'));
    if (image.kind == ImageName::Kind::kKernel) {
      if (name == "xen-syms" || name == "xen-unknown") return Layer::kHypervisor;
      const bool is_kernel =
          name.starts_with("vmlinux") || name == "no-vmlinux" || name == "kallsyms";
      return is_kernel ? Layer::kKernel : Layer::kModules;
    }
    if (name.find(".ko") != std::string_view::npos) return Layer::kModules;
    // A kernel that was built for Xen is called vmlinux-2.6.18-xen, or the like.
    const auto has = [&](std::string_view part) {
      return name.find(part) != std::string_view::npos;
    };
    return has("xen") && !has("linu") ? Layer::kHypervisor : Layer::kKernel;
  }

  void AddSideFiles() {
    Rows timed;
    for (const TimelineEntry& entry : session_.timeline()) {
      if (LayerCounts* row = reader_.Find(entry, timed)) {
        row->samples[PartOf(entry.layer)] += entry.samples;
      }
    }
    for (auto& [key, row] : rows_) {
      const Samples& better = timed[key].samples;
      if (Sum(better) == Sum(row.samples)) {
        row.samples = better;
      } else {
        row.samples[LayerCounts::kIdle] =
            Take(row.samples[LayerCounts::kKernel], better[LayerCounts::kIdle]);
      }
    }
    for (const TimelineEntry& entry : session_.backends()) reader_.ChargeToGuest(entry, rows_);
    for (const auto& [key, samples] : session_.host_tasks()) {
      if (key.pid != TaskKey::kUnknown) events_with_tasks_.insert(key.event);
    }
  }

  // Whether some source of the ledger could give this domain a sample of this event.
  bool IsWatched(const Domain& domain, const SampledEvent& event) const {
    if (!session_.ledger()) return true;
    const auto [first, end] = sources_.equal_range(domain);
    return std::any_of(first, end, [&](const auto& entry) {
      const std::string& source = entry.second;
      return event.is_timer() ? !SeesXen(source) : source != "poll" && source != "kvm-exit";
    });
  }

  // Under vpmu, Xen's samples name no domain, and are all the host's.
  bool SeesHypervisor(const SampledEvent& event, bool is_owner) const {
    if (!session_.manifest()) return has_xen_rows_;
    return !event.is_timer() &&
           std::ranges::any_of(session_.Sources(), [&](const std::string& source) {
             return is_owner ? SeesXen(source) : source == "xenoprof";
           });
  }

  // An empty cell is 0 only if something could have filled it.
  void Judge(const Domain& domain, const SampledEvent& event, LayerCounts& row) const {
    Manifest::Event modes;
    if (const auto& manifest = session_.manifest()) {
      const auto found = std::ranges::find(
          manifest->events, Manifest::EventName{event.name, event.count, event.unit_mask},
          &Manifest::Event::stored);
      if (found != manifest->events.end()) modes = *found;
    }
    const bool watched = IsWatched(domain, event);
    const bool in_kernel = watched && modes.kernel;
    const bool is_owner = domain == session_.owner();
    const auto state = [](bool seen) { return seen ? State::kMeasured : State::kNotMeasured; };
    const State of_tasks = state(events_with_tasks_.contains(event.Key()) && modes.kernel);
    row.states = {state(watched && modes.user),
                  state(in_kernel),
                  state(in_kernel && !modules_look_like_kernel_.contains(domain)),
                  session_.is_kvm_host() ? State::kDoesNotApply
                                         : state(in_kernel && SeesHypervisor(event, is_owner)),
                  is_owner ? of_tasks : State::kDoesNotApply,
                  is_owner ? State::kDoesNotApply : of_tasks};
    for (std::size_t part = 0; part < LayerCounts::kParts; ++part) {
      if (row.samples[part] != 0) row.states[part] = State::kMeasured;
    }
  }

  const Selection& selection_;
  const Session& session_;
  EntryReader reader_;
  Rows rows_;
  std::multimap<Domain, std::string> sources_;
  bool has_xen_rows_ = false;
  std::set<Domain> modules_look_like_kernel_;
  std::set<std::string> events_with_tasks_;
};

// The ends of the intervals, by their starts. One that an entry straddles is merged with the next.
std::map<std::int64_t, std::int64_t> IntervalsOf(const Selection& selection, std::int64_t seconds) {
  std::set<std::pair<std::int64_t, std::int64_t>> entries;
  for (const Session& session : selection.sessions()) {
    if (session.timeline().empty()) {
      throw Error(session.paths().root.string() + " does not say when its samples were taken",
                  "leave out --interval, which needs a session that oprofile-ng has recorded");
    }
    for (const TimelineEntry& entry : session.timeline()) {
      entries.emplace(entry.time, entry.time + std::max(entry.seconds, 1U));
    }
  }
  std::map<std::int64_t, std::int64_t> intervals;
  for (const auto& [start, end] : entries) {
    const bool continues =
        !intervals.empty() && start / seconds <= (intervals.rbegin()->second - 1) / seconds;
    std::int64_t& known_end = continues ? intervals.rbegin()->second : intervals[start];
    known_end = std::max(known_end, end);
  }
  return intervals;
}

}  // namespace

std::uint64_t LayerCounts::Work() const { return Sum(samples) - samples[kIdle]; }

bool LayerCounts::is_measured() const { return std::ranges::count(states, State::kMeasured) != 0; }

DomainProfile BuildDomainProfile(const Selection& selection) {
  DomainProfile profile{EventsOf(selection)};
  std::set<Domain> domains;
  for (const Session& session : selection.sessions()) {
    for (const SessionTable table(selection, session); const auto& [key, row] : table.rows()) {
      if (!selection.session_set().Wants(key.first)) continue;
      domains.insert(key.first);
      LayerCounts& sum = profile.rows[key];
      for (std::size_t part = 0; part < LayerCounts::kParts; ++part) {
        sum.samples[part] += row.samples[part];
        sum.states[part] = std::max(sum.states[part], row.states[part]);
      }
    }
  }
  LayerCounts unseen;
  std::fill_n(unseen.states.begin(), LayerCounts::kIdle, State::kNotMeasured);
  for (const Domain& domain : domains) {
    for (const SampledEvent& event : profile.events) profile.rows.insert({{domain, event}, unseen});
  }
  return profile;
}

DomainProfile GrowthSince(const DomainProfile& earlier, DomainProfile now) {
  const auto total = [](const DomainProfile& profile) {
    std::uint64_t sum = 0;
    for (const auto& [key, row] : profile.rows) sum += Sum(row.samples);
    return sum;
  };
  if (total(now) < total(earlier)) return now;
  for (auto& [key, row] : now.rows) {
    const auto before = earlier.rows.find(key);
    for (std::size_t part = 0; before != earlier.rows.end() && part < LayerCounts::kParts; ++part) {
      Take(row.samples[part], before->second.samples[part]);
    }
  }
  return now;
}

std::vector<DomainProfile::Interval> SplitOverTime(const DomainProfile& whole,
                                                   const Selection& selection,
                                                   std::int64_t seconds) {
  Rows blank = whole.rows;
  for (auto& [key, row] : blank) row.samples = {};
  std::vector<DomainProfile::Interval> intervals;
  for (const auto& [start, end] : IntervalsOf(selection, seconds)) {
    intervals.push_back({start, end - start, blank});
  }
  const auto rows_at = [&](const TimelineEntry& entry) -> Rows& {
    const auto after =
        std::ranges::upper_bound(intervals, entry.time, {}, &DomainProfile::Interval::start);
    return (after == intervals.begin() ? after : after - 1)->rows;
  };
  for (const Session& session : selection.sessions()) {
    EntryReader reader(selection, session);
    for (const TimelineEntry& entry : session.timeline()) {
      if (LayerCounts* const row = reader.Find(entry, rows_at(entry))) {
        row->samples[PartOf(entry.layer)] += entry.samples;
      }
    }
    for (const TimelineEntry& entry : session.backends())
      reader.ChargeToGuest(entry, rows_at(entry));
  }
  for (DomainProfile::Interval& interval : intervals) {
    std::erase_if(interval.rows, [&](const auto& row) { return !blank.contains(row.first); });
  }
  return intervals;
}

}  // namespace op::report
