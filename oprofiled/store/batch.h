// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "libop/session/ledger.h"
#include "libop/session/task_counts.h"
#include "libop/session/timeline.h"
#include "oprofiled/store/hit_counts.h"
#include "oprofiled/store/image.h"

namespace op {

// All that has happened since the last flush. Adding to it touches no file, and it is thrown away
// once written, so the recorder's memory does not grow with the number of processes that it has
// seen.
class Batch {
 public:
  // One source's part of the ledger, for one domain.
  struct Tally {
    DomainPtr domain;
    Ledger::Account account;
  };

  // What decides a sample's file, and whose account it is in.
  struct Series {
    const Image* application = nullptr;
    const Image* image = nullptr;
    const Image* callee = nullptr;  // for an arc of the call graph
    std::uint32_t event = 0;
    std::optional<std::uint32_t> tgid, tid, cpu;
    Layer layer = Layer::kApps;
    Tally* tally = nullptr;
    // It goes to the tree of the tally's guest. Its samples are counted in another series too.
    bool in_guest_tree = false;

    bool operator==(const Series&) const = default;
  };
  struct HashSeries {
    std::size_t operator()(const Series& series) const noexcept;
  };

  // A process that was running when samples were taken.
  struct Task {
    std::int64_t pid = TaskKey::kUnknown;
    std::string command;
    // For a task of the host that works for a guest: that guest, or only its id if it is not
    // recorded.
    DomainPtr served_guest;
    std::uint32_t served_id = 0;
    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the implicit "!= 0" for a pointer.
    std::strong_ordering operator<=>(const Task&) const = default;
  };
  static constexpr std::uint32_t kUnknownTask = 0;

  struct Stack {
    std::uint32_t weight;
    std::uint32_t depth;  // its share of Bucket::frames
    std::uint32_t task;
  };
  struct Bucket {
    std::vector<ImagePtr> images;  // keeps the series' images alive
    HitCounts counts;
    std::vector<Stack> stacks;
    std::vector<Location> frames;
  };

  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  Tally& TallyFor(std::string_view source, const DomainPtr& domain);
  // The task's number, until the samples are cleared.
  std::uint32_t Enter(Task task);
  // `stack` starts with the sample's own place, or is empty. Its arcs must be added too.
  // The bucket is valid until the samples are cleared.
  Bucket& Add(const Series& series, std::uint64_t key, std::uint32_t weight,
              std::span<const Location> stack = {}, std::uint32_t task = kUnknownTask);
  void AddTo(Bucket& bucket, std::uint64_t key, std::uint32_t weight, std::uint32_t task) {
    if (bucket.counts.Add(key, weight, task)) ++size_;
  }
  void ClearSamples();
  void Clear();

  // In distinct hits and in frames of stacks.
  std::size_t size() const { return size_; }
  const auto& buckets() const { return buckets_; }
  const Task& task(std::uint32_t number) const { return tasks_.at(number); }
  auto& tallies() { return tallies_; }

 private:
  std::map<std::pair<const Manifest::Domain*, std::string>, Tally> tallies_;
  std::unordered_map<Series, Bucket, HashSeries> buckets_;
  std::vector<Task> tasks_ = std::vector<Task>(1);
  std::map<Task, std::uint32_t> task_numbers_;
  std::size_t size_ = 0;
};

}  // namespace op
