// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/errands.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace op {

struct Errands::Shared {
  using Clock = std::chrono::steady_clock;

  static constexpr std::size_t kMostInALane = 1 << 15;
  static constexpr unsigned kMostThreads = 1024;
  static constexpr std::chrono::milliseconds kStuckAfter{50};
  static constexpr std::chrono::seconds kIdleTime{2};

  struct Lane {
    std::deque<std::function<void()>> waiting;
    bool is_busy = false;
    Clock::time_point busy_since;
  };

  auto FreeLane() {
    return std::ranges::find_if(lanes, [](const auto& lane) { return !lane.second.is_busy; });
  }

  void Work() {
    std::unique_lock lock(mutex);
    const auto has_news = [&] { return is_closing || FreeLane() != lanes.end(); };
    while (changed.wait_for(lock, kIdleTime, has_news) && !is_closing) {
      const auto lane = FreeLane();
      std::function<void()> work = std::move(lane->second.waiting.front());
      lane->second.waiting.pop_front();
      lane->second.is_busy = true;
      last_start = lane->second.busy_since = Clock::now();
      --idle_threads;
      lock.unlock();
      std::exchange(work, nullptr)();
      lock.lock();
      ++idle_threads;
      lane->second.is_busy = false;
      if (lane->second.waiting.empty()) lanes.erase(lane);
      if (FreeLane() == lanes.end()) out_of_work.notify_all();
    }
    --idle_threads;
    --threads;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed, out_of_work;
  std::map<std::string, Lane> lanes;  // each is busy, or has errands waiting
  unsigned threads = 0, idle_threads = 0;
  Clock::time_point last_start;
  bool is_closing = false;
};

Errands::Errands() : shared_(std::make_shared<Shared>()) {}

Errands::~Errands() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_closing = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, Shared::kStuckAfter, [&] { return shared_->threads == 0; });
}

bool Errands::Post(const std::string& lane, std::function<void()> work) {
  {
    const std::lock_guard lock(shared_->mutex);
    auto& waiting = shared_->lanes[lane].waiting;
    if (waiting.size() >= Shared::kMostInALane) return false;
    waiting.push_back(std::move(work));
  }
  shared_->changed.notify_one();
  Tend();
  return true;
}

void Errands::Await(std::chrono::milliseconds patience) {
  Shared& all = *shared_;
  for (const auto asked = Shared::Clock::now();; Tend()) {
    std::unique_lock lock(all.mutex);
    const auto overdue = Shared::Clock::now() - patience;
    const auto hangs = [&](const auto& lane) {
      return lane.second.is_busy && lane.second.busy_since <= overdue;
    };
    if (std::ranges::all_of(all.lanes, hangs)) return;
    if (std::max(asked, all.last_start) + 2 * Shared::kStuckAfter <= overdue) return;  // no thread
    all.out_of_work.wait_for(lock, Shared::kStuckAfter / 5);
  }
}

void Errands::Tend() try {
  Shared& all = *shared_;
  const std::lock_guard lock(all.mutex);
  if (all.idle_threads != 0 || all.threads == Shared::kMostThreads ||
      all.FreeLane() == all.lanes.end() ||
      (all.threads != 0 && Shared::Clock::now() < all.last_start + Shared::kStuckAfter)) {
    return;
  }
  std::thread([shared = shared_] { shared->Work(); }).detach();
  ++all.threads;
  ++all.idle_threads;
} catch (const std::system_error&) {
  return;  // no thread can be had now, and the next call tries again
}

}  // namespace op
