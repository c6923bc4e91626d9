// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/stack_profile.h"

#include <unordered_map>

#include "opreport/profile/query.h"
#include "opreport/profile/session_rows.h"

namespace op::report {
namespace {

template <typename Item>
std::uint32_t NextNumber(const std::vector<Item>& items) {
  return static_cast<std::uint32_t>(items.size());
}

// Turns the set's frames, which are addresses, into the profile's, which are functions.
class FrameNamer {
 public:
  FrameNamer(Symbolizer& symbolizer, StackProfile& profile)
      : symbolizer_(symbolizer), profile_(profile) {}

  // By the set's numbers.
  std::vector<std::uint32_t> Name(const RowSet& set) {
    std::vector<std::uint32_t> named = {StackProfile::kNoCaller};
    for (const Frame& frame : std::span(set.frames).subspan(1)) {
      const std::uint32_t caller = named[frame.caller];
      const std::uint32_t function = FunctionAt(set.images[frame.image], frame.offset);
      const auto [entry, is_new] =
          frames_.try_emplace(std::uint64_t{caller} << 32 | function, NextNumber(profile_.frames));
      if (is_new) profile_.frames.push_back({caller, function});
      named.push_back(entry->second);
    }
    return named;
  }

 private:
  std::uint32_t FunctionAt(const RowSet::Code& code, std::uint64_t key) {
    const Image& image = *code.image;
    std::shared_ptr<Binary>& binary = binaries_[&image];
    if (!binary) binary = symbolizer_.Open(image);
    const std::optional<std::uint64_t> address = binary->AddressOf(key, code.origin);
    const Symbol* const symbol = address ? binary->SymbolAt(*address) : nullptr;
    const auto [entry, is_new] =
        functions_.try_emplace({&image, symbol}, NextNumber(profile_.functions));
    if (is_new)
      profile_.functions.push_back(DescribeFunction(image, image, *binary, symbol, symbolizer_));
    return entry->second;
  }

  Symbolizer& symbolizer_;
  StackProfile& profile_;
  std::map<const Image*, std::shared_ptr<Binary>> binaries_;
  std::map<std::pair<const Image*, const Symbol*>, std::uint32_t> functions_;
  std::unordered_map<std::uint64_t, std::uint32_t> frames_;
};

}  // namespace

std::string StackProfile::EventLabel(std::size_t event) const {
  return events.at(event).LabelAmong({events.begin(), events.end()});
}

StackProfile BuildStackProfile(Selection& selection, Symbolizer& symbolizer,
                               const Feedback& feedback) {
  using enum Query::Key;
  feedback.progress.Begin("Naming the functions of stacks", 0);
  RowSet set = RowsByStack(selection);
  StackProfile profile{set.measures()};
  const std::vector<std::uint32_t> named = FrameNamer(symbolizer, profile).Name(set);
  for (Row& row : set.rows) row.stack = named[row.stack];

  for (Row context; Row & row : Query{{kDomain, kTask, kMeasure, kStack}}.Run(set.rows)) {
    const std::uint32_t frame = std::exchange(row.stack, 0);
    const std::uint64_t samples = std::exchange(row.weight, 0);
    if (profile.contexts.empty() || row != context) {
      context = row;
      profile.contexts.push_back(
          {set.domain(row.domain), row.task.command, std::nullopt, row.measure});
      if (row.task.pid >= 0) profile.contexts.back().pid = static_cast<std::uint32_t>(row.task.pid);
    }
    profile.stacks.push_back({NextNumber(profile.contexts) - 1, frame, samples});
  }
  return profile;
}

}  // namespace op::report
