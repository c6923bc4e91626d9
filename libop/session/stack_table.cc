// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/stack_table.h"

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/session/side_file.h"

namespace op {
namespace {

constexpr std::string_view kHeading = "oprofile-ng stacks 1\n";
// Frames and counts together. Each takes about 70 bytes of the recorder's memory.
constexpr std::size_t kMaxEntries = 2'000'000;

}  // namespace

// A sample path holds no control character.
std::string FormatStackSeries(const StackSeries& series) {
  std::string text(series.file);
  if (!series.command.empty()) text.append("\t").append(series.command);
  return text;
}

StackSeries ParseStackSeries(std::string_view text) {
  const std::size_t tab = text.find('\t');
  return {text.substr(0, tab), tab != std::string_view::npos ? text.substr(tab + 1) : ""};
}

std::size_t StackTable::HashFrame::operator()(const Frame& frame) const noexcept {
  return (frame.offset * 0x9e3779b97f4a7c15) ^ (std::uint64_t{frame.caller} << 20) ^ frame.image;
}

std::uint32_t StackTable::Names::Intern(std::string_view text, bool may_add) {
  if (const auto found = numbers.find(text); found != numbers.end()) return found->second;
  if (!may_add) return 0;
  texts.emplace_back(text);
  return numbers.emplace(text, static_cast<std::uint32_t>(texts.size())).first->second;
}

std::uint32_t StackTable::Intern(const Frame& frame, bool may_add) {
  if (const auto found = frame_numbers_.find(frame); found != frame_numbers_.end()) {
    return found->second;
  }
  if (!may_add) return 0;
  frames_.push_back(frame);
  return frame_numbers_[frame] = static_cast<std::uint32_t>(frames_.size());
}

bool StackTable::Add(std::string_view series, std::span<const Place> stack, std::uint64_t count) {
  const bool has_room = frames_.size() + counts_.size() < kMaxEntries;
  std::uint32_t frame = 0;
  for (auto place = stack.rbegin(); place != stack.rend(); ++place) {
    frame = Intern({frame, images_.Intern(place->image, has_room), place->offset}, has_room);
    if (frame == 0) return false;
  }
  const std::pair key(series_.Intern(series, has_room), frame);
  if (!has_room && !counts_.contains(key)) return false;
  counts_[key] += count;
  unwritten_counts_[key] += count;
  return true;
}

std::string StackTable::FormatAll() {
  images_.written = series_.written = frames_written_ = 0;
  unwritten_counts_ = counts_;
  return std::string(kHeading) + FormatAdditions();
}

std::string StackTable::FormatAdditions() {
  std::string text;
  for (const auto& [tag, names] : {std::pair{'i', &images_}, {'s', &series_}}) {
    for (; names->written < names->texts.size(); ++names->written) {
      text += fmt::format("{} {}\n", tag, EscapeBytes(names->texts[names->written]));
    }
  }
  for (; frames_written_ < frames_.size(); ++frames_written_) {
    const Frame& frame = frames_[frames_written_];
    text += fmt::format("f {} {} {:x}\n", frame.caller, frame.image, frame.offset);
  }
  for (const auto& [key, count] : unwritten_counts_) {
    text += fmt::format("c {} {} {}\n", key.first, key.second, count);
  }
  unwritten_counts_.clear();
  return text;
}

StackTable StackTable::Parse(std::string_view text) {
  StackTable table;
  std::size_t line_number = 1;
  for (const std::string_view line : JournalLines(text, kHeading)) {
    ++line_number;
    if (!table.ParseLine(line)) throw Error(fmt::format("its line {} is damaged", line_number));
  }
  return table;
}

// A line may refer only to earlier ones, so no stack can loop, and nothing may be defined twice.
bool StackTable::ParseLine(std::string_view line) {
  if (line.starts_with("i ") || line.starts_with("s ")) {
    Names& names = line.front() == 'i' ? images_ : series_;
    const std::size_t known = names.texts.size();
    return names.Intern(UnescapeBytes(line.substr(2)), true) > known;
  }
  const std::vector<std::string_view> words = SplitWords(line);
  if (words.size() != 4) return false;
  const auto first = ParseNumber<std::uint32_t>(words[1]);
  const auto second = ParseNumber<std::uint32_t>(words[2]);
  const auto third = ParseNumber(words[3], words[0] == "f" ? 16 : 10);
  if (!first || !second || *second == 0 || !third) return false;
  if (words[0] == "f") {
    const std::size_t known = frames_.size();
    return *first <= known && *second <= images_.texts.size() &&
           Intern({*first, *second, *third}, true) > known;
  }
  if (words[0] != "c" || *first == 0 || *first > series_.texts.size() || *second > frames_.size()) {
    return false;
  }
  counts_[{*first, *second}] += *third;
  return true;
}

}  // namespace op
