// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <vector>

#include "libop/base/bytes.h"
#include "libop/format/sample_file.h"

namespace op {

// The bytes of a sample file, being built in memory. It remembers what changed, so that a copy on
// disk can be brought up to date without rewriting it.
class SampleTable {
 public:
  struct Extent {
    std::size_t offset, size;
  };

  explicit SampleTable(const SampleHeader& header);
  // Takes over a file's counts, and rebuilds its chains.
  explicit SampleTable(const SampleFile& file);

  // A count never wraps: a full node gets a second one with the same key.
  // Throws Error if the table would outgrow kMaxSampleSlots.
  void Add(std::uint64_t key, std::uint64_t count);

  const SampleHeader& header() const { return header_; }
  Bytes bytes() const { return bytes_; }

  // Whether the file must be replaced whole: it is new, or the table has grown.
  bool needs_rewrite() const { return needs_rewrite_; }
  // Otherwise, what to overwrite. In this order the file is valid after every write: nodes before
  // the buckets that link them, and those before the descriptor that counts them.
  std::vector<Extent> Changes() const;
  void MarkWritten();

 private:
  void Resize(std::uint32_t slots);
  void Append(std::uint64_t key, std::uint32_t count);
  SampleNode Node(std::uint32_t index) const;
  std::size_t NodeOffset(std::uint32_t index) const;
  std::size_t BucketOffset(std::uint64_t key) const;
  template <typename T>
  void Put(std::size_t offset, const T& value);

  SampleHeader header_;
  SampleDescriptor descriptor_{};
  SampleFileLayout layout_{};
  std::vector<std::byte> bytes_;
  std::vector<std::uint8_t> changed_pages_;
  bool needs_rewrite_ = true;
};

}  // namespace op
