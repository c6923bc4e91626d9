// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "oprofiled/xen/hypervisor.h"

namespace op {

// Reads a guest's frames for one thread. A call to map frames costs far more than a frame in it,
// and an observation mostly reads what the one before it did, so those are mapped in one call.
// They are copied only when they are asked for, and so are as fresh as any others.
class ReadAhead {
 public:
  using Frames = std::vector<std::uint64_t>;
  static constexpr std::size_t kMostFrames = 64;

  ReadAhead(Hypervisor& xen, std::uint32_t domain) : xen_(xen), domain_(domain) {}

  // Runs `work` while `expected` is mapped, and then replaces that with the frames that it read.
  void During(Frames& expected, const std::function<void()>& work);
  bool Read(std::uint64_t frame, GuestPage& page);

 private:
  struct Work {
    const Frames& expected;
    std::span<const GuestPage* const> mapped;
    Frames read;
  };

  Hypervisor& xen_;
  std::uint32_t domain_;
  Work* work_ = nullptr;
};

}  // namespace op
