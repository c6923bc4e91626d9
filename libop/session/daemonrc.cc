// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/daemonrc.h"

#include <algorithm>
#include <cctype>
#include <variant>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

constexpr std::string_view kEventKey = "CHOSEN_EVENTS_";
constexpr Limits kEventCountLimits = {0, 1024};

struct Field {
  std::string_view key;
  std::variant<std::string*, bool*, std::uint32_t*, FileVersion*, SourceChoice*, Unwinding*> value;
  bool always_written = true;
  Limits limits = kAnyNumber;
};

// In OProfile's order. The events come after the first.
std::vector<Field> FieldsOf(Settings& s) {
  return {{"SESSION_DIR", &s.session_dir},
          {"SEPARATE_LIB", &s.separate.library},
          {"SEPARATE_KERNEL", &s.separate.kernel},
          {"SEPARATE_THREAD", &s.separate.thread},
          {"SEPARATE_CPU", &s.separate.cpu},
          {"VMLINUX", &s.vmlinux},
          {"IMAGE_FILTER", &s.image_filter},
          {"BUF_SIZE", &s.buffers.total, false},
          {"BUF_WATERSHED", &s.buffers.watershed, false},
          {"CPU_BUF_SIZE", &s.buffers.per_cpu},
          {"CALLGRAPH", &s.callgraph_depth},
          {"KERNEL_RANGE", &s.kernel_range, false},
          {"XENIMAGE", &s.xen_image},
          {"XEN_RANGE", &s.xen_range, false},
          {"S390_HW_SAMPLER_BUFSIZE", &s.s390_buffer_size, false},
          {"TIMER_HZ", &s.rates.timer_hz, false, kTimerHzLimits},
          {"DOMAIN_HZ", &s.rates.domain_hz, false, kDomainHzLimits},
          {"DOMAIN_BUDGET", &s.rates.domain_budget, false, kPercentLimits},
          {"FILE_VERSION", &s.file_version, false},
          {"SOURCE", &s.source, false},
          {"UNWIND", &s.unwinding, false},
          {"CGROUP", &s.cgroup, false},
          {"ROTATE_SECONDS", &s.retention.rotate, false},
          {"KEEP_SECONDS", &s.retention.keep, false}};
}

void Assign(const Field& field, const std::string& value) {
  if (value.empty()) return;
  if (auto* const* text = std::get_if<std::string*>(&field.value)) {
    **text = value;
  } else if (auto* const* flag = std::get_if<bool*>(&field.value)) {
    **flag = ParseSetting(field.key, value, {0, 1}) != 0;
  } else if (auto* const* number = std::get_if<std::uint32_t*>(&field.value)) {
    **number = ParseSetting(field.key, value, field.limits);
  } else if (auto* const* source = std::get_if<SourceChoice*>(&field.value)) {
    **source = ParseSourceChoice(value);
  } else if (auto* const* unwinding = std::get_if<Unwinding*>(&field.value)) {
    **unwinding = ParseUnwinding(value);
  } else {
    *std::get<FileVersion*>(field.value) = ParseFileVersion(value);
  }
}

std::string ValueOf(const Field& field) {
  if (auto* const* text = std::get_if<std::string*>(&field.value)) return **text;
  if (auto* const* flag = std::get_if<bool*>(&field.value)) return **flag ? "1" : "0";
  if (auto* const* number = std::get_if<std::uint32_t*>(&field.value)) {
    return std::to_string(**number);
  }
  if (auto* const* source = std::get_if<SourceChoice*>(&field.value)) {
    return std::string(SourceChoiceName(**source));
  }
  if (auto* const* unwinding = std::get_if<Unwinding*>(&field.value)) {
    return std::string(UnwindingName(**unwinding));
  }
  return std::string(FileVersionName(*std::get<FileVersion*>(field.value)));
}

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

std::string ParseValue(const std::string& key, std::string_view text) {
  std::string_view value = Trim(text);
  if (value.starts_with('"') || value.starts_with('\'')) {
    const std::size_t close = value.find(value.front(), 1);
    const std::string_view rest = close != std::string::npos ? Trim(value.substr(close + 1)) : "?";
    if (rest.empty() || rest.starts_with('#')) value = value.substr(1, close - 1);
  } else {
    value = Trim(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
  }
  if (value.empty()) return "";
  return key == "CGROUP" ? CheckedCgroup(key, value) : CheckedText(key, value);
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
  const std::vector<Field> fields = FieldsOf(settings);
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
      const std::string value = ParseValue(key, line.substr(equals + 1));
      if (const auto field = std::ranges::find(fields, key, &Field::key); field != fields.end()) {
        Assign(*field, value);
      } else {
        settings.unknown[key] = value;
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
  Settings initial;
  const std::vector<Field> fields = FieldsOf(given);
  const std::vector<Field> defaults = FieldsOf(initial);

  std::string text = Line(fields.front().key, ValueOf(fields.front()));
  for (std::size_t index = 0; index < settings.events.size(); ++index) {
    text += Line(fmt::format("{}{}", kEventKey, index), settings.events[index]);
  }
  text += Line("NR_CHOSEN", std::to_string(settings.events.size()));
  for (std::size_t index = 1; index < fields.size(); ++index) {
    const std::string value = ValueOf(fields[index]);
    if (fields[index].always_written || value != ValueOf(defaults[index])) {
      text += Line(fields[index].key, value);
    }
  }
  for (const auto& [key, value] : settings.unknown) text += Line(key, value);
  return text;
}

}  // namespace op
