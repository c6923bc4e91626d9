// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <vector>

#include "libop/session/control.h"

namespace op {

// Answers requests on one of the daemon's sockets, without ever waiting for a client.
class ControlServer {
 public:
  // Users get one round of answers in this time, however often they ask.
  static constexpr std::chrono::milliseconds kRest{100};

  enum class Audience { kRoot, kEveryone };
  using Handler = std::function<Reply(const Request&)>;

  ControlServer(const Directory& run_dir, Audience audience);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  ~ControlServer();

  // Serve() has work when one of these is readable.
  std::vector<int> Descriptors() const;
  void Serve(const Handler& handle);

 private:
  using Clock = std::chrono::steady_clock;

  const char* SocketName() const;

  const Directory& run_dir_;
  Audience audience_;
  UniqueFd listener_;
  std::deque<UniqueFd> clients_;  // connected, with no request yet
  Clock::time_point resting_until_;
};

}  // namespace op
