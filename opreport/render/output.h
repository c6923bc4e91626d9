// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace op::report {

// Text on its way to a descriptor, or kept in memory. Writing throws SystemError.
class Output {
 public:
  Output() = default;
  Output(int fd, std::string name) : fd_(fd), name_(std::move(name)) {}

  void Write(std::string_view text) {
    pending_ += text;
    if (pending_.size() >= kBlockSize) Flush();
  }
  template <typename... Arguments>
  void Print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
#if FMT_VERSION >= 100000
    WriteFormatted(format.get(), fmt::make_format_args(arguments...));
#else
    WriteFormatted(format, fmt::make_format_args(arguments...));
#endif
  }
  // Must end the work: a destructor could not report a full disk.
  void Flush();

  // All that was written, if there is no descriptor.
  const std::string& text() const { return pending_; }

 private:
  static constexpr std::size_t kBlockSize = 1 << 16;

  void WriteFormatted(fmt::string_view format, fmt::format_args arguments);

  int fd_ = -1;
  std::string name_;
  std::string pending_;
};

// Seven characters wide: "12.3456", "100.000", "1.3e-05" or "      0".
std::string FormatPercent(double percent, bool with_sign = false);
std::string FormatShare(std::uint64_t count, std::uint64_t total);

// For a line of a guest's source or assembly.
std::string PrintableKeepingTabs(std::string_view line);

// Safe to print: the whole path, or its base name.
std::string FormatFileName(std::string_view path, bool whole);

}  // namespace op::report
