// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

constexpr std::chrono::milliseconds kRedrawPeriod(200);
constexpr std::string_view kEraseLine = "\r\x1b[K";

bool CanRedraw(int fd) {
  const char* const terminal = std::getenv("TERM");
  return ::isatty(fd) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::size_t WidthOf(int fd) {
  winsize size{};
  return ::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

// A job in the background must not draw over the shell's prompt.
bool InBackground(int fd) {
  const pid_t foreground = ::tcgetpgrp(fd);
  return foreground > 0 && foreground != ::getpgrp();
}

void Show(int fd, std::string_view text) {
  // Progress that cannot be shown is no reason to stop the work.
  [[maybe_unused]] const ssize_t written = ::write(fd, text.data(), text.size());
}

}  // namespace

Progress::Progress(int fd, std::chrono::milliseconds delay) : fd_(fd) {
  if (CanRedraw(fd)) thread_ = std::thread([this, delay] { Run(delay); });
}

Progress::~Progress() {
  {
    const std::unique_lock lock = Suspend();
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Progress::Begin(std::string activity, std::size_t total) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
  total_ = total;
  done_ = 0;
}

void Progress::End() {
  const std::unique_lock lock = Suspend();
  activity_.clear();
}

std::unique_lock<std::mutex> Progress::Suspend() {
  std::unique_lock lock(mutex_);
  Erase();
  return lock;
}

void Progress::Run(std::chrono::milliseconds delay) {
  const auto started = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  for (auto pause = delay; !wake_.wait_for(lock, pause, [this] { return stopping_; });
       pause = kRedrawPeriod) {
    const auto elapsed = std::chrono::steady_clock::now() - started;
    if (!activity_.empty() && !InBackground(fd_)) {
      Draw(std::chrono::duration_cast<std::chrono::seconds>(elapsed));
    }
  }
}

void Progress::Draw(std::chrono::seconds elapsed) {
  std::string line = Printable(activity_);
  if (total_ != 0) line += fmt::format(": {} of {}", done_.load(), total_);
  line += fmt::format(" ({} s)", elapsed.count());
  Show(fd_, std::string(kEraseLine) + line.substr(0, WidthOf(fd_) - 1));
  visible_ = true;
}

void Progress::Erase() {
  if (visible_) Show(fd_, kEraseLine);
  visible_ = false;
}

}  // namespace op
