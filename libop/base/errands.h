// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

namespace op {

// Runs work that may never return, such as a look at a file on a hung mount, on other threads. The
// errands of one lane run in turn, so a lane that hangs holds up no other. One thread serves all
// lanes until it is stuck. An errand can outlive this object, and must own all that it uses.
class Errands {
 public:
  Errands();
  Errands(const Errands&) = delete;
  Errands& operator=(const Errands&) = delete;
  // Drops the errands that have not begun.
  ~Errands();

  // Returns false, and drops `work`, if too many are waiting in that lane. `work` must not throw.
  bool Post(const std::string& lane, std::function<void()> work);
  // Adds a thread if the others are stuck. Whoever awaits an errand calls it now and then.
  void Tend();
  // Returns when all errands are done, but for those in lanes that have hung for `patience`.
  void Await(std::chrono::milliseconds patience);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace op
