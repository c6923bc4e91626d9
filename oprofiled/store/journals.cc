// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/journals.h"

#include <fcntl.h>
#include <malloc.h>

#include <fmt/core.h>

#include "libop/session/access.h"
#include "libop/session/layout.h"

namespace op {
namespace {

constexpr std::size_t kMaxJournalSize = std::size_t{1} << 30;
constexpr std::size_t kLeastSlack = 64 << 10;

// What a journal holds, or an empty value. A damaged one is kept under another name.
template <typename Contents>
Contents ReadJournal(const Directory& meta, const std::string& name,
                     Contents (*parse)(std::string_view), const Notify& notify) {
  const std::optional<std::string> text = meta.Read(name, kMaxJournalSize);
  if (!text) return {};
  try {
    return parse(*text);
  } catch (const Error& error) {
    meta.Move(name, meta, name + ".damaged");
    notify(
        fmt::format("Moved {0} to {0}.damaged: {1}.", (meta.path() / name).string(), error.what()));
    return {};
  }
}

// All of `text`, or none of it.
void Append(const Directory& meta, const std::string& name, std::string_view text,
            bool is_secret = false) {
  const UniqueFd file = meta.OpenFile(name, O_WRONLY | O_APPEND);
  // A user who owns the folder can put another file in its place.
  if (is_secret && !IsRestricted(file.get())) throw Error(name + " has been opened to other users");
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  try {
    WriteAll(file.get(), text, (meta.path() / name).string());
  } catch (const Error&) {
    if (::ftruncate(file.get(), size) != 0) throw SystemError(errno, "cannot restore " + name);
    throw;
  }
}

std::string StacksName() { return SessionPaths{}.stacks().filename().string(); }

}  // namespace

StackTable& StackJournal::table() {
  if (!table_) table_ = ReadJournal(meta_, StacksName(), StackTable::Parse, notify_);
  return *table_;
}

void StackJournal::Write() {
  if (!table_) return;
  const std::string additions = table_->FormatAdditions();
  const std::size_t room = std::exchange(may_append_, 0);
  if (additions.size() < room) {
    if (!additions.empty()) Append(meta_, StacksName(), additions);
    may_append_ = room - additions.size();
  } else {
    const std::string all = table_->FormatAll();
    meta_.ReplaceFile(StacksName(), all);
    may_append_ = std::max(all.size(), kLeastSlack);
  }
}

void TimelineJournal::Write(std::int64_t now) {
  constexpr std::int64_t kSecondsBetweenRewrites = 600;
  if (unwritten_.empty()) return;
  unwritten_ = Coarsen(unwritten_, now);  // which also bounds the memory while writes keep failing
  const std::int64_t until = std::exchange(append_until_, 0);
  if (now < until) {
    Append(meta_, name_, FormatTimelineEntries(unwritten_));
    append_until_ = until;
  } else {
    std::vector<TimelineEntry> entries = ReadJournal(meta_, name_, ParseTimeline, notify_);
    entries.insert(entries.end(), unwritten_.begin(), unwritten_.end());
    meta_.ReplaceFile(name_,
                      std::string(kTimelineHeading) + FormatTimelineEntries(Coarsen(entries, now)));
    append_until_ = now + kSecondsBetweenRewrites;
  }
  unwritten_.clear();
}

void TaskJournal::Write() {
  constexpr std::size_t kMaxEntries = 40000;
  if (unwritten_.empty()) return;
  // Bounds the memory while writes keep failing.
  unwritten_ = FoldTasks(std::move(unwritten_), kMaxEntries);
  const std::string additions = FormatTaskLines(unwritten_);
  const std::size_t room = std::exchange(may_append_, 0);
  if (additions.size() < room) {
    Append(meta_, name_, additions, readers_ == Readers::kOperators);
    may_append_ = room - additions.size();
  } else {
    TaskCounts counts = ReadJournal(meta_, name_, ParseTasks, notify_);
    for (const auto& [key, samples] : unwritten_) counts[key] += samples;
    const std::string all =
        std::string(kTasksHeading) + FormatTaskLines(FoldTasks(std::move(counts), kMaxEntries));
    if (readers_ == Readers::kAll) {
      meta_.ReplaceFile(name_, all);
    } else {
      ReplaceRestrictedFile(meta_, name_, all);
    }
#ifdef __GLIBC__
    ::malloc_trim(0);  // after a fork storm, its heap would keep some 20 MB of freed entries
#endif
    may_append_ = std::max(all.size(), kLeastSlack);
  }
  unwritten_.clear();
}

}  // namespace op
