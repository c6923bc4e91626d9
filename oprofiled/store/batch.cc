// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/batch.h"

namespace op {

std::size_t Batch::HashSeries::operator()(const Series& series) const noexcept {
  constexpr std::uint64_t kMultiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = series.event + (std::uint64_t{series.tid.value_or(0)} << 24) +
                       (std::uint64_t{series.cpu.value_or(0)} << 8);
  for (const Image* image : {series.application, series.image, series.callee}) {
    hash = hash * kMultiplier + reinterpret_cast<std::uintptr_t>(image);
  }
  return hash;
}

Batch::Tally& Batch::TallyFor(std::string_view source, const DomainPtr& domain) {
  const auto [entry, is_new] = tallies_.try_emplace({domain.get(), std::string(source)});
  if (is_new) entry->second = {domain, {.source = std::string(source)}};
  return entry->second;
}

std::uint32_t Batch::Enter(Task task) {
  const auto [entry, is_new] =
      task_numbers_.try_emplace(std::move(task), static_cast<std::uint32_t>(tasks_.size()));
  if (is_new) tasks_.push_back(entry->first);
  return entry->second;
}

Batch::Bucket& Batch::Add(const Series& series, std::uint64_t key, std::uint32_t weight,
                          std::span<const Location> stack, std::uint32_t task) {
  const auto [entry, is_new] = buckets_.try_emplace(series);
  Bucket& bucket = entry->second;
  if (is_new) {
    for (const Image* image : {series.application, series.image, series.callee}) {
      if (image != nullptr) bucket.images.push_back(image->shared_from_this());
    }
  }
  AddTo(bucket, key, weight, task);
  if (!stack.empty()) {
    bucket.stacks.push_back({weight, static_cast<std::uint32_t>(stack.size()), task});
    bucket.frames.insert(bucket.frames.end(), stack.begin(), stack.end());
    size_ += stack.size();
  }
  return bucket;
}

void Batch::ClearSamples() {
  buckets_.clear();
  tasks_.resize(1);
  task_numbers_.clear();
  size_ = 0;
}

void Batch::Clear() {
  ClearSamples();
  tallies_.clear();
}

}  // namespace op
