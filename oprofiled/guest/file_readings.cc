// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/file_readings.h"

#include <algorithm>
#include <functional>
#include <random>

#include "libop/base/installation.h"
#include "libop/base/paths.h"
#include "libop/base/priority.h"
#include "libop/base/text.h"
#include "oprofiled/guest/reader_process.h"

namespace op {

FileReadings::FileReadings(bool with_rows)
    : with_rows_(with_rows), program_(InstalledPlugin(kReaderProgram).string()) {}

void FileReadings::Add(Request request) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(request));
  if (!worker_.joinable()) worker_ = std::jthread(std::bind_front(&FileReadings::Work, this));
  changed_.notify_all();
}

bool FileReadings::AwaitAll(FileSlot::Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [&] { return queue_.empty(); });
}

FileReadings::Totals FileReadings::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void FileReadings::Count(std::uint64_t Totals::*figure) {
  const std::lock_guard lock(mutex_);
  ++(totals_.*figure);
}

void FileReadings::Work(std::stop_token stop) {
  DropRaisedPriority();  // a guest decides how much work there is
  stop_ = std::move(stop);
  std::random_device entropy;
  std::ranges::generate(key_,
                        [&] { return std::uniform_int_distribution<std::uint64_t>()(entropy); });
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop_, [&] { return !queue_.empty(); }) && !stop_.stop_requested()) {
    const Request& request = queue_.front();
    lock.unlock();
    KnownFilePtr known = Read(request);
    if (!known) Count(&Totals::failed);
    request.file->slot->EndReading(std::move(known), FileSlot::Clock::now());
    lock.lock();
    queue_.pop_front();
    changed_.notify_all();
  }
}

KnownFilePtr FileReadings::Read(const Request& request) {
  if (!request.kernel->task_layout) return nullptr;
  const TaskLayout& layout = *request.kernel->task_layout;
  const auto open = [&] { return CachedFile(request.read, request.root, layout, request.place); };
  CachedFile file = open();
  if (!file.IsStillThere()) return nullptr;
  std::erase_if(shareable_, [](const auto& entry) { return entry.second.known.expired(); });
  const std::string key = request.file->build_id + '/' + std::to_string(request.place.size) + '/' +
                          std::string(BaseName(request.file->path));
  if (const auto other = shareable_.find(key); other != shareable_.end()) {
    CachedFile compared = open();
    if (KnownFilePtr known = other->second.known.lock();
        known && HasPagesOf(other->second, compared)) {
      Count(&Totals::shared);
      return known;
    }
  }
  Shareable made;
  KnownFilePtr known = Parse(request, file, made);
  if (!known) return nullptr;
  Count(known->is_complete ? &Totals::parsed : &Totals::incomplete);
  made.known = known;
  if (known->is_complete) shareable_.try_emplace(key, std::move(made));
  return known;
}

KnownFilePtr FileReadings::Parse(const Request& request, CachedFile& file, Shareable& made) try {
  const FilePlace& place = request.place;
  const ReaderRequest asked{
      .with_rules = with_rows_,
      .file = {place.size, place.areas.empty() ? 0 : place.areas.front().addresses.start}};
  FileTables tables = ParseFileAnswer(AskReader(
      program_, asked,
      [&](std::span<const std::uint64_t> numbers, std::span<GuestPage> pages) {
        file.Read(numbers, pages);
        for (std::size_t at = 0; at < numbers.size(); ++at)
          made.pages[numbers[at]] = DigestOf(pages[at]);
      },
      stop_));
  if (!file.IsStillThere()) return nullptr;
  return AddReading(request.file->slot->known().get(), std::move(tables),
                    Printable(BaseName(request.file->path)), file.was_complete());
} catch (const Error&) {
  return nullptr;
}

bool FileReadings::HasPagesOf(const Shareable& other, CachedFile& file) const {
  std::vector<std::uint64_t> numbers;
  std::vector<GuestPage> pages;
  for (auto next = other.pages.begin(); next != other.pages.end() && !stop_.stop_requested();
       numbers.clear()) {
    for (; next != other.pages.end() && numbers.size() < kFramesPerCall; ++next)
      numbers.push_back(next->first);
    pages.resize(numbers.size());
    file.Read(numbers, pages);
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      if (DigestOf(pages[at]) != other.pages.at(numbers[at])) return false;
    }
  }
  return !stop_.stop_requested();
}

// Products with a secret key, so that a guest cannot make up a page that passes for another.
FileReadings::Digest FileReadings::DigestOf(const GuestPage& page) const {
  Digest sums;
  for (std::size_t at = 0; at < page.size(); ++at) {
    sums.first += (page[at] & UINT32_MAX) * key_[at];
    sums.second += (page[at] >> 32) * key_[at];
  }
  return sums;
}

}  // namespace op
