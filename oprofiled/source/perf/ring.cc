// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/ring.h"

#include <atomic>

namespace op {

PerfRing::PerfRing(std::span<std::byte> mapping, std::size_t page_size)
    : control_(reinterpret_cast<perf_event_mmap_page*>(mapping.data())),
      data_(mapping.subspan(page_size)),
      head_(control_->data_tail),
      tail_(control_->data_tail) {}

void PerfRing::Refresh() {
  head_ = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
}

void PerfRing::Release() {
  std::atomic_ref(control_->data_tail).store(tail_, std::memory_order_release);
}

std::optional<PerfRing::Record> PerfRing::Peek() {
  if (tail_ == head_) return std::nullopt;
  // Records are aligned to the size of their header, so a header never wraps.
  const std::size_t offset = tail_ & (data_.size() - 1);
  const auto header = Load<perf_event_header>(data_, offset);
  if (header.size < sizeof header || header.size % sizeof header != 0 ||
      header.size > head_ - tail_ || head_ - tail_ > data_.size()) {
    throw Error("a perf record has an impossible size");
  }
  Bytes bytes = data_.subspan(offset);
  if (header.size > bytes.size()) {
    const Bytes rest = data_.first(header.size - bytes.size());
    joined_.assign(bytes.begin(), bytes.end());
    joined_.insert(joined_.end(), rest.begin(), rest.end());
    bytes = joined_;
  }
  return Record{header, bytes.subspan(sizeof header, header.size - sizeof header)};
}

}  // namespace op
