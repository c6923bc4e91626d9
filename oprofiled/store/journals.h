// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/directory.h"
#include "libop/base/error.h"
#include "libop/session/stack_table.h"
#include "libop/session/task_counts.h"
#include "libop/session/timeline.h"

namespace op {

// The side files that grow by appending. Each is rewritten when it is first used, after a
// failed write and when it has grown slack, so that nothing is ever appended to a torn end. If a
// write throws, the next one makes up for it.

class StackJournal {
 public:
  StackJournal(const Directory& meta, Notify notify) : meta_(meta), notify_(std::move(notify)) {}

  // Read from the file on first use.
  StackTable& table();
  void Write();

 private:
  const Directory& meta_;
  Notify notify_;
  std::optional<StackTable> table_;
  std::size_t may_append_ = 0;  // bytes
};

class TimelineJournal {
 public:
  TimelineJournal(const Directory& meta, std::string name, Notify notify)
      : meta_(meta), name_(std::move(name)), notify_(std::move(notify)) {}

  void Add(TimelineEntry entry) { unwritten_.push_back(std::move(entry)); }
  void Write(std::int64_t now);

 private:
  const Directory& meta_;
  std::string name_;
  Notify notify_;
  std::vector<TimelineEntry> unwritten_;
  std::int64_t append_until_ = 0;
};

class TaskJournal {
 public:
  enum class Readers : std::uint8_t { kAll, kOperators };

  TaskJournal(const Directory& meta, std::string name, Readers readers, Notify notify)
      : meta_(meta), name_(std::move(name)), readers_(readers), notify_(std::move(notify)) {}

  void Add(const TaskKey& key, std::uint64_t samples) { unwritten_[key] += samples; }
  void Write();

 private:
  const Directory& meta_;
  std::string name_;
  Readers readers_;
  Notify notify_;
  TaskCounts unwritten_;
  std::size_t may_append_ = 0;  // bytes
};

}  // namespace op
