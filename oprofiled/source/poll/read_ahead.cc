// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/poll/read_ahead.h"

#include <algorithm>
#include <memory>

namespace op {

void ReadAhead::During(Frames& expected, const std::function<void()>& work) {
  Work current{expected};
  xen_.WithFrames(domain_, expected, [&](std::span<const GuestPage* const> mapped) {
    current.mapped = mapped;
    const auto end = [this](Work*) { work_ = nullptr; };
    const std::unique_ptr<Work, decltype(end)> while_mapped(work_ = &current, end);
    work();
  });
  expected = std::move(current.read);
}

bool ReadAhead::Read(std::uint64_t frame, GuestPage& page) {
  if (work_ != nullptr) {
    if (work_->read.size() < kMostFrames && std::ranges::count(work_->read, frame) == 0)
      work_->read.push_back(frame);
    const auto at = static_cast<std::size_t>(std::ranges::find(work_->expected, frame) -
                                             work_->expected.begin());
    if (at < work_->mapped.size() && work_->mapped[at] != nullptr) {
      page = *work_->mapped[at];
      return true;
    }
  }
  return xen_.ReadFrame(domain_, frame, page) == 0;
}

}  // namespace op
