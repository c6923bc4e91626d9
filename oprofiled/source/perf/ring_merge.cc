// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/ring_merge.h"

#include <queue>
#include <vector>

#include "oprofiled/source/perf/records.h"

namespace op {
namespace {

struct Next {
  std::uint64_t time;
  std::size_t ring;
  PerfRing::Record record;

  bool operator<(const Next& other) const { return time > other.time; }  // the earliest on top
};

}  // namespace

// The rings are looked at twice. Whatever a record of the first look depends on was written before
// it, and so is there by the second. Records that only the second look found are visited just as
// far as they are older than one of the first. That needs neither a clock nor a waiting time.
void MergeRings(std::span<PerfRing* const> rings, RingVisitor& visitor) {
  std::vector<std::uint64_t> goals;
  std::size_t unfinished = 0;
  for (PerfRing* ring : rings) {
    ring->Refresh();
    goals.push_back(ring->end());
    if (ring->position() != ring->end()) ++unfinished;
  }

  std::priority_queue<Next> queue;
  // Visits `next`, if given, and queues the ring's following record.
  const auto advance = [&](std::size_t index, const Next* next) {
    PerfRing& ring = *rings[index];
    const bool was_unfinished = ring.position() < goals[index];
    try {
      if (next != nullptr) {
        visitor.OnRecord(index, next->record);
        ring.Pop(next->record);
      }
      if (const std::optional<PerfRing::Record> record = ring.Peek()) {
        queue.push({PerfDecoder::TimeOf(*record), index, *record});
      }
    } catch (const Error&) {
      ring.SkipAll();
      visitor.OnDamage(index);
    }
    if (was_unfinished && ring.position() >= goals[index]) --unfinished;
  };

  for (std::size_t index = 0; index < rings.size(); ++index) {
    rings[index]->Refresh();
    advance(index, nullptr);
  }
  while (unfinished != 0 && !queue.empty()) {
    const Next next = queue.top();
    queue.pop();
    advance(next.ring, &next);
  }
  for (PerfRing* ring : rings) ring->Release();
}

}  // namespace op
