// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/format/sample_table.h"

#include <algorithm>
#include <limits>

namespace op {
namespace {

constexpr std::uint32_t kInitialSlots = 128;
constexpr std::uint32_t kFullCount = std::numeric_limits<std::uint32_t>::max();
constexpr std::size_t kPageSize = 4096;

}  // namespace

SampleTable::SampleTable(const SampleHeader& header) : header_(header) { Resize(kInitialSlots); }

SampleTable::SampleTable(const SampleFile& file) : SampleTable(file.header) {
  for (const SampleNode& node : file.nodes) Add(node.key, node.count);
}

void SampleTable::Add(std::uint64_t key, std::uint64_t count) {
  // Every sample comes here. The chains are our own, and so need no checks.
  std::byte* const nodes = bytes_.data() + layout_.nodes;
  SampleNode node;
  std::memcpy(&node.next, bytes_.data() + BucketOffset(key), sizeof node.next);
  // The newest node of a key comes first in its chain, and is the only one with room.
  while (node.next != 0) {
    const std::size_t offset = node.next * sizeof node;
    std::memcpy(&node, nodes + offset, sizeof node);
    if (node.key != key) continue;
    const auto part =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(count, kFullCount - node.count));
    node.count += part;
    count -= part;
    std::memcpy(nodes + offset + offsetof(SampleNode, count), &node.count, sizeof node.count);
    changed_pages_[(layout_.nodes + offset + offsetof(SampleNode, count)) / kPageSize] = 1;
    break;
  }
  while (count != 0) {
    const auto part = static_cast<std::uint32_t>(std::min<std::uint64_t>(count, kFullCount));
    if (descriptor_.used == descriptor_.slots) Resize(descriptor_.slots * 2);
    Append(key, part);
    count -= part;
  }
}

std::vector<SampleTable::Extent> SampleTable::Changes() const {
  std::vector<Extent> extents;
  for (std::size_t page = 0; page < changed_pages_.size(); ++page) {
    if (changed_pages_[page] == 0) continue;
    const std::size_t begin = std::max(page * kPageSize, layout_.nodes);
    const std::size_t end = std::min((page + 1) * kPageSize, layout_.size);
    if (!extents.empty() && extents.back().offset + extents.back().size == begin) {
      extents.back().size += end - begin;
    } else {
      extents.push_back({begin, end - begin});
    }
  }
  extents.push_back({layout_.descriptor, sizeof descriptor_});
  return extents;
}

void SampleTable::MarkWritten() {
  changed_pages_.assign(changed_pages_.size(), 0);
  needs_rewrite_ = false;
}

void SampleTable::Resize(std::uint32_t slots) {
  if (slots > kMaxSampleSlots) throw Error("a sample file has reached its greatest size");
  std::vector<SampleNode> nodes;
  for (std::uint32_t index = 1; index < descriptor_.used; ++index) nodes.push_back(Node(index));

  descriptor_ = {.slots = slots, .used = 1};
  layout_ = LayoutOf(header_.version, slots);
  bytes_.assign(layout_.size, std::byte{0});
  changed_pages_.assign((layout_.size + kPageSize - 1) / kPageSize, 0);
  needs_rewrite_ = true;
  EncodeHeader(header_, bytes_);
  Store(bytes_, layout_.descriptor, descriptor_);
  for (const SampleNode& node : nodes) Append(node.key, node.count);
}

void SampleTable::Append(std::uint64_t key, std::uint32_t count) {
  const std::size_t bucket = BucketOffset(key);
  Put(NodeOffset(descriptor_.used), SampleNode{key, count, Load<SampleBucket>(bytes_, bucket)});
  Put<SampleBucket>(bucket, descriptor_.used++);
  Store(bytes_, layout_.descriptor, descriptor_);
}

SampleNode SampleTable::Node(std::uint32_t index) const {
  return Load<SampleNode>(bytes_, NodeOffset(index));
}

std::size_t SampleTable::NodeOffset(std::uint32_t index) const {
  return layout_.nodes + index * sizeof(SampleNode);
}

std::size_t SampleTable::BucketOffset(std::uint64_t key) const {
  return layout_.buckets + BucketOf(key, descriptor_.slots) * sizeof(SampleBucket);
}

template <typename T>
void SampleTable::Put(std::size_t offset, const T& value) {
  Store(bytes_, offset, value);
  changed_pages_[offset / kPageSize] = 1;
  changed_pages_[(offset + sizeof value - 1) / kPageSize] = 1;
}

}  // namespace op
