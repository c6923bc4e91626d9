// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <vector>

#include "libop/settings/settings.h"
#include "oprofiled/source/sample.h"
#include "oprofiled/store/batch.h"

namespace op {

// Remembers where the host's samples went. The next one of that task on that page of code, in that
// second, goes the same way, until anything is mapped, renamed or flushed.
class BucketCache {
 public:
  struct Way {
    Batch::Bucket* bucket = nullptr;
    std::uint64_t key_of_address_0 = 0;
    std::uint32_t row = 0;
    Batch::Tally* tally = nullptr;
  };

  explicit BucketCache(const Separation& separate) : separate_(separate) {}

  const Way* Find(const Sample& sample, std::int64_t second) const {
    const Key key = KeyOf(sample, second);
    const Slot& slot = slots_[IndexOf(key)];
    return slot.key == key ? &slot.way : nullptr;
  }
  void Keep(const Sample& sample, std::int64_t second, const Way& way) {
    const Key key = KeyOf(sample, second);
    slots_[IndexOf(key)] = {key, way};
  }
  void Forget() { ++generation_; }

 private:
  static constexpr unsigned kIndexBits = 12;

  struct Key {
    std::uint64_t moment, page;
    std::uint32_t pid, tid, cpu, kind;

    bool operator==(const Key&) const = default;
  };
  struct Slot {
    Key key;
    Way way;
  };

  Key KeyOf(const Sample& sample, std::int64_t second) const {
    return {
        generation_ << 16 | static_cast<std::uint16_t>(second),
        sample.address >> 12,
        sample.pid,
        separate_.thread ? sample.tid : 0,
        separate_.cpu ? sample.cpu : 0,
        sample.event << 3 | (sample.is_at_work ? 4 : 0) | static_cast<std::uint32_t>(sample.mode)};
  }
  static std::size_t IndexOf(const Key& key) {
    const std::uint64_t mixed = key.page + (std::uint64_t{key.pid + key.tid * 31} << 20) +
                                (std::uint64_t{key.cpu * 64 + key.kind} << 44);
    return mixed * 0x9e3779b97f4a7c15 >> (64 - kIndexBits);
  }

  Separation separate_;
  std::uint64_t generation_ = 1;
  std::vector<Slot> slots_ = std::vector<Slot>(1 << kIndexBits);
};

}  // namespace op
