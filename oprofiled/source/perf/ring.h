// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "libop/base/bytes.h"

namespace op {

// Reads the records of a perf ring buffer in place. The mapping is owned elsewhere.
class PerfRing {
 public:
  struct Record {
    perf_event_header header;
    Bytes body;  // valid until the next call of Peek or Release
  };

  // A control page, and then the data, whose size is a power of two.
  PerfRing(std::span<std::byte> mapping, std::size_t page_size);

  // Makes visible what the kernel has written so far.
  void Refresh();
  // Positions count bytes, and only grow.
  std::uint64_t position() const { return tail_; }
  std::uint64_t end() const { return head_; }
  std::size_t capacity() const { return data_.size(); }

  // The next visible record. Throws Error if its size is impossible.
  std::optional<Record> Peek();
  void Pop(const Record& record) { tail_ += record.header.size; }
  // To a position from since the last Release.
  void Rewind(std::uint64_t position) { tail_ = position; }
  void SkipAll() { tail_ = head_; }
  // Gives the room of the records popped back to the kernel.
  void Release();

 private:
  perf_event_mmap_page* control_;
  Bytes data_;
  std::uint64_t head_ = 0;
  std::uint64_t tail_ = 0;
  std::vector<std::byte> joined_;  // a record that wraps around the end
};

}  // namespace op
