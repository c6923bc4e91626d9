// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/side_file.h"

#include <algorithm>
#include <cerrno>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace op {
namespace {

constexpr int kVersion = 1;
constexpr int kMaxDepth = 16;
constexpr std::size_t kMaxValues = 4 << 20;

// Before parsing, as a few bytes of JSON can take a hundred in memory.
void CheckShape(std::string_view text, const std::function<Error(const std::string&)>& damaged) {
  std::size_t values = 0;
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++at;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxDepth) throw damaged("nested too deeply");
    if ((c == ',' || c == '[' || c == '{') && ++values > kMaxValues)
      throw damaged("too many values");
  }
}

// Ours are all whole. The library would convert any other, even one that is out of range.
bool HasFraction(const nlohmann::json& value) {
  return value.is_structured() ? std::any_of(value.begin(), value.end(), HasFraction)
                               : value.is_number_float();
}

}  // namespace

std::optional<std::string> ReadJsonText(const fs::path& path) {
  try {
    return ReadFile(path, kMaxJsonSize);
  } catch (const SystemError& error) {
    if (error.cause() == ENOENT || error.cause() == ENOTDIR) return std::nullopt;
    throw;
  }
}

void ParseSideFile(std::string_view text, const fs::path& path,
                   const std::function<void(const nlohmann::json&)>& decode) {
  const auto damaged = [&](const std::string& reason) {
    return Error(fmt::format("{} is damaged ({})", path.string(), reason),
                 "remove it: the sample files can be read without it");
  };
  try {
    CheckShape(text, damaged);
    const nlohmann::json document = nlohmann::json::parse(text);
    if (HasFraction(document)) throw damaged("a number is out of range, or not whole");
    if (const int version = document.at("version"); version != kVersion) {
      throw Error(fmt::format("{} has version {}, not {}", path.string(), version, kVersion),
                  "upgrade oprofile-ng");
    }
    decode(document);
  } catch (const nlohmann::json::parse_error& error) {
    // The library's message quotes the file, which may not be for the reader's eyes.
    throw damaged(fmt::format("no JSON at byte {}", error.byte));
  } catch (const nlohmann::json::exception& error) {
    throw damaged(error.what());
  }
}

std::string FormatSideFile(nlohmann::json document) {
  document["version"] = kVersion;
  return document.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

std::vector<std::string_view> JournalLines(std::string_view text, std::string_view heading) {
  if (!text.starts_with(heading)) {
    throw Error(fmt::format("it does not start with \"{}\"", Trim(heading)));
  }
  std::vector<std::string_view> lines = Split(text.substr(heading.size()), '\n');
  lines.pop_back();
  return lines;
}

std::string EscapeBytes(std::string_view bytes) {
  std::string text;
  for (const char& c : bytes) {
    if (c >= ' ' && c <= '~' && c != '%') {
      text += c;
    } else {
      text += '%' + ToHex(AsBytes({&c, 1}));
    }
  }
  return text;
}

std::string UnescapeBytes(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto code = text[at] == '%' && at + 2 < text.size()
                          ? ParseNumber<unsigned char>(text.substr(at + 1, 2), 16)
                          : std::nullopt;
    bytes += code ? static_cast<char>(*code) : text[at];
    if (code) at += 2;
  }
  return bytes;
}

}  // namespace op
