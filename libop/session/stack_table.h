// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "libop/model/row.h"

namespace op {

// Whose stacks they are: the sample file that counts them, and the command that ran, if known.
struct StackSeries {
  std::string_view file;
  std::string_view command;
};

std::string FormatStackSeries(const StackSeries& series);
StackSeries ParseStackSeries(std::string_view text);

// Whole call stacks with their counts. Stacks share the frames that they have in common, from the
// outermost caller in.
class StackTable {
 public:
  // Frames, images and series are numbered from 1, in order of appearance.
  struct Place {
    std::string_view image;  // as in a sample path
    std::uint64_t offset = 0;
  };
  // By series and innermost frame.
  using Counts = std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t>;

  // A last line without its end is ignored. Throws Error for any other damage.
  static StackTable Parse(std::string_view text);

  // `stack` starts with the sample's own place. Returns false, and keeps nothing, if the table is
  // too full for a new stack.
  bool Add(std::string_view series, std::span<const Place> stack, std::uint64_t count);

  const std::vector<std::string>& images() const { return images_.texts; }
  const std::vector<std::string>& series() const { return series_.texts; }
  const std::vector<Frame>& frames() const { return frames_; }
  const Counts& counts() const { return counts_; }

  // The whole file, or what to append to it since the last call of either.
  std::string FormatAll();
  std::string FormatAdditions();

 private:
  struct Names {
    std::vector<std::string> texts;
    std::map<std::string, std::uint32_t, std::less<>> numbers;
    std::size_t written = 0;

    // 0 if it is new and may not be added.
    std::uint32_t Intern(std::string_view text, bool may_add);
  };
  struct HashFrame {
    std::size_t operator()(const Frame& frame) const noexcept;
  };

  std::uint32_t Intern(const Frame& frame, bool may_add);
  bool ParseLine(std::string_view line);

  Names images_;
  Names series_;
  std::vector<Frame> frames_;
  std::unordered_map<Frame, std::uint32_t, HashFrame> frame_numbers_;
  std::size_t frames_written_ = 0;
  Counts counts_;
  Counts unwritten_counts_;
};

}  // namespace op
