// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <string>
#include <thread>

namespace op {

// One line on a terminal that says what long work is doing. It appears only after a delay, and
// never in a pipe or a file. A thread of its own draws it, as one step can take many seconds.
class Progress {
 public:
  explicit Progress(int fd, std::chrono::milliseconds delay = std::chrono::seconds(1));
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `total` is 0 if the number of steps is unknown.
  void Begin(std::string activity, std::size_t total);
  void Advance() { done_.fetch_add(1, std::memory_order_relaxed); }
  // Erases the line until the next Begin.
  void End();
  // Erases the line, which stays away while the result lives, so that something can be printed.
  [[nodiscard]] std::unique_lock<std::mutex> Suspend();

 private:
  void Run(std::chrono::milliseconds delay);
  void Draw(std::chrono::seconds elapsed);
  void Erase();

  const int fd_;
  std::atomic<std::size_t> done_ = 0;
  std::mutex mutex_;  // guards the terminal and all below
  std::condition_variable wake_;
  std::string activity_;
  std::size_t total_ = 0;
  bool visible_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace op
