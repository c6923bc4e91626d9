// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/side_file.h"

#include <cerrno>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace op {
namespace {

constexpr int kVersion = 1;
constexpr int kMaxDepth = 16;

}  // namespace

bool ReadSideFile(const fs::path& path, const std::function<void(const nlohmann::json&)>& decode) {
  std::string text;
  try {
    text = ReadFile(path);
  } catch (const SystemError& error) {
    if (error.cause() == ENOENT || error.cause() == ENOTDIR) return false;
    throw;
  }
  const auto damaged = [&](const char* reason) {
    return Error(fmt::format("{} is damaged ({})", path.string(), reason),
                 "remove it: the sample files can be read without it");
  };
  try {
    const nlohmann::json document = nlohmann::json::parse(text, [&](int depth, auto, auto&) {
      if (depth > kMaxDepth) throw damaged("nested too deeply");
      return true;
    });
    if (const int version = document.at("version"); version != kVersion) {
      throw Error(fmt::format("{} has version {}, not {}", path.string(), version, kVersion),
                  "upgrade oprofile-ng");
    }
    decode(document);
  } catch (const nlohmann::json::exception& error) {
    throw damaged(error.what());
  }
  return true;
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
