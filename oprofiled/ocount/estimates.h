// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "libop/platform/source_choice.h"
#include "oprofiled/ocount/domains.h"
#include "oprofiled/source/sample_source.h"

namespace op {

// Turns what Xen's counters give into each domain's counts, with their errors.
//
// A sample stands for its event's period. But each CPU's counter also holds up to a period of
// events that no sample has shown, and a rare event may never give one. Under vpmu those remainders
// can be read, and are shared out. Under xenoprof they can only be bounded.
class CountEstimates final : public SampleSink {
 public:
  // A guest's CPUs that no other guest may use. They are counted, and not sampled.
  struct OwnCpus {
    std::string uuid;
    std::vector<std::uint32_t> cpus;
    bool were_shared = false;  // after all, so that its counts have others' events in them
  };
  // A stretch of time with one set-up of the counters.
  struct Span {
    std::vector<std::uint32_t> periods;  // by event
    double seconds = 0;
    std::uint32_t cpus = 0;
    bool is_sampled = true;
    std::vector<CpuCount> totals;          // under vpmu
    std::map<std::uint32_t, OwnCpus> own;  // by domain
  };

  CountEstimates(std::vector<Event> events, XenCounters route)
      : events_(std::move(events)), route_(route), seen_(events_.size()) {}

  // Adds the samples since the last call to the counts.
  void EndSpan(const Span& span);
  // The counters start from zero.
  void NoteRestart();
  // Since the last Clear. dom0 has id 0 and no UUID.
  std::vector<std::optional<Figure>> Of(std::uint32_t id, const std::string& uuid) const;
  void Clear();

  // By event, over all domains and all time, with a share of those that were lost.
  std::vector<double> SamplesSoFar() const;
  bool Samples(std::uint32_t domain) const { return uuids_.contains(domain); }
  const std::string& UuidOf(std::uint32_t sampled) const { return uuids_.at(sampled); }
  const std::map<std::string, std::uint64_t>& incidents() const { return incidents_; }

  void OnSample(const Sample& sample) override;
  void OnLoss(const Loss& loss) override;
  void OnIncident(const Incident& incident) override;
  void OnGap(std::chrono::milliseconds length) override { gap_ += length; }
  void OnGuest(const Guest& guest) override;
  void OnGuestGone(DomainId guest) override { uuids_.erase(guest.number()); }

 private:
  using Key = std::pair<std::uint32_t, std::string>;
  using SamplesByCpu = std::map<std::uint32_t, double>;

  struct Sum {
    double value = 0;
    double seen = 0;      // of that, all but what is assumed for lost samples and gaps
    double variance = 0;  // of what chance decides
    double bound = 0;     // on the rest
    bool is_measured = false;
    bool is_estimate = false;
    bool has_error = true;
  };
  struct OfEvent {
    SamplesByCpu samples;   // of this span
    double remainders = 0;  // that have been assumed since the counters started, in half periods
    Sum sum;
  };
  struct Tally {
    std::vector<OfEvent> events;
    double received = 0, lost = 0;  // of this span
    bool is_refused = false;
  };

  Tally* Find(DomainId domain);
  Tally& Enter(const Key& key);
  static Sum ByXenoprof(OfEvent& own, const Tally& tally, double period, std::uint32_t cpus);
  Sum ByVpmu(const OfEvent& own, std::uint32_t event, const Span& span) const;
  static Sum OnOwnCpus(const OwnCpus& own, std::uint32_t event, const Span& span);

  std::vector<Event> events_;
  XenCounters route_;
  std::map<std::uint32_t, std::string> uuids_;  // of the guests that are sampled now
  std::map<Key, Tally> tallies_;
  std::vector<SamplesByCpu> seen_;  // by event: this span's, whoever ran
  bool has_unnamed_ = false;        // some of this span's fell in a guest that vpmu cannot name
  std::map<std::uint32_t, double> all_samples_;  // by event
  double all_lost_ = 0;
  std::chrono::milliseconds gap_{};
  std::map<std::string, std::uint64_t> incidents_;
};

}  // namespace op
