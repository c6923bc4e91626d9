// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/settings/daemonrc.h"

#include <algorithm>
#include <cctype>
#include <span>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/settings/table.h"

namespace op {
namespace {

constexpr std::string_view kEventKey = "CHOSEN_EVENTS_";
constexpr Limits kEventCountLimits = {0, 1024};

std::string Line(std::string_view key, const std::string& value) {
  const char* const quote = value.find_first_of(" #~\\") != std::string::npos ? "'" : "";
  return fmt::format("{}={}{}{}\n", key, quote, value, quote);
}

// Releases before 0.9.5 wrote CHOSEN_EVENTS[0].
std::string ParseKey(std::string_view text) {
  std::string key(Trim(text));
  if (key.starts_with("CHOSEN_EVENTS[") && key.ends_with(']')) {
    key[kEventKey.size() - 1] = '_';
    key.pop_back();
  }
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (key.empty() || !std::ranges::all_of(key, is_plain)) {
    throw Error(fmt::format("Invalid variable \"{}\"", key.substr(0, 40)));
  }
  return key;
}

std::string_view Unquote(std::string_view text) {
  std::string_view value = Trim(text);
  if (value.starts_with('"') || value.starts_with('\'')) {
    const std::size_t close = value.find(value.front(), 1);
    const std::string_view rest = close != std::string::npos ? Trim(value.substr(close + 1)) : "?";
    if (rest.empty() || rest.starts_with('#')) value = value.substr(1, close - 1);
  } else {
    value = Trim(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
  }
  return value;
}

// NR_CHOSEN says how many of the event lines count; without it, all do.
std::vector<std::string> TakeEvents(std::map<std::string, std::string>& values) {
  std::optional<std::uint32_t> count;
  if (const auto node = values.extract("NR_CHOSEN"); node && !node.mapped().empty()) {
    count = ParseSetting(node.key(), node.mapped(), kEventCountLimits);
  }
  std::vector<std::string> events;
  for (std::uint32_t index = 0; !count || index < *count; ++index) {
    const std::string key = fmt::format("{}{}", kEventKey, index);
    const auto node = values.extract(key);
    if (!node && !count) break;
    if (!node) throw Error(fmt::format("NR_CHOSEN is {} but there is no {}", *count, key));
    if (!node.mapped().empty()) events.push_back(node.mapped());
  }
  std::erase_if(values, [](const auto& entry) { return entry.first.starts_with(kEventKey); });
  return events;
}

}  // namespace

Settings ParseDaemonrc(std::string_view text, const std::string& file_name) {
  Settings settings;
  const std::vector<Setting> table = SettingsTable(settings);
  std::string place;
  try {
    std::size_t line_number = 0;
    for (const std::string_view raw : SplitLines(text)) {
      place = fmt::format(" at line {}", ++line_number);
      const std::string_view line = Trim(raw);
      if (line.empty() || line.starts_with('#')) continue;
      const std::size_t equals = line.find('=');
      if (equals == std::string_view::npos) throw Error("it is not KEY=value");
      const std::string key = ParseKey(line.substr(0, equals));
      const std::string_view value = Unquote(line.substr(equals + 1));
      const auto row =
          std::ranges::find_if(table, [&](const Setting& each) { return each.key == key; });
      if (row == table.end()) {
        settings.unknown[key] = value.empty() ? "" : CheckedText(key, value);
      } else if (!value.empty()) {
        row->Parse(key, row->check(key, value));
      }
    }
    place.clear();
    settings.events = TakeEvents(settings.unknown);
  } catch (const Error& error) {
    throw Error(fmt::format("{} is damaged{}: {}", file_name, place, error.what()),
                "correct it, or remove it to start from the defaults");
  }
  return settings;
}

std::string FormatDaemonrc(const Settings& settings) {
  Settings given = settings;
  const std::vector<Setting> table = SettingsTable(given);
  std::string text = Line(table.front().key, table.front().Format());
  for (std::size_t index = 0; index < settings.events.size(); ++index) {
    text += Line(fmt::format("{}{}", kEventKey, index), settings.events[index]);
  }
  text += Line("NR_CHOSEN", std::to_string(settings.events.size()));
  for (const Setting& row : std::span(table).subspan(1)) {
    if (row.is_always_saved || !row.is_default) text += Line(row.key, row.Format());
  }
  for (const auto& [key, value] : settings.unknown) text += Line(key, value);
  return text;
}

}  // namespace op
