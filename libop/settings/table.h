// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <variant>
#include <vector>

#include "libop/base/command_line.h"
#include "libop/settings/settings.h"

namespace op {

// One setting: its line in daemonrc, its option, and its line in opcontrol --status.
struct Setting {
  // Each takes the options of those before it too.
  enum class Taker : std::uint8_t { kOperf, kDaemon, kOpcontrol };
  struct Seconds {
    std::uint32_t* count;
  };

  // As daemonrc and --status have it. Parse throws Error.
  std::string Format() const;
  void Parse(std::string_view name, std::string_view text) const;
  // As an option has it.
  std::string FormatOption() const;
  void ParseOption(std::string_view text) const;

  const char* key;
  std::variant<std::string*, bool*, std::uint32_t*, Seconds, FileVersion*, SourceChoice*,
               Unwinding*>
      value;
  // Null for OProfile's own options that each program spells in another way.
  const char* option = nullptr;
  const char* value_name = nullptr;
  const char* help = nullptr;
  const char* status_title = nullptr;
  Taker taker = Taker::kDaemon;
  Limits limits = kAnyNumber;
  const char* reset_word = nullptr;  // with which opcontrol brings back the default
  // For text that will be saved.
  std::string (*check)(std::string_view name, std::string_view text) = CheckedText;
  bool is_always_saved = false;
  bool is_default = false;  // set by SettingsTable
};

// The rows point into `settings`. They are in the order of daemonrc.
std::vector<Setting> SettingsTable(Settings& settings);

// The options that change `settings` at once.
std::vector<Option> OptionsOf(Setting::Taker program, Settings& settings);

}  // namespace op
