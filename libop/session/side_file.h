// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "libop/base/files.h"

namespace op {

// What the files beside a session's samples have in common.

inline constexpr std::size_t kMaxJsonSize = 64 << 20;

// Nothing if the file is absent. Throws Error.
std::optional<std::string> ReadJsonText(const fs::path& path);
// Hands a JSON document to `decode`. Throws Error, naming `path`, if it is damaged or of a later
// version.
void ParseSideFile(std::string_view text, const fs::path& path,
                   const std::function<void(const nlohmann::json&)>& decode);

// The file's contents, with the version added.
std::string FormatSideFile(nlohmann::json document);

// The whole lines after the heading of a text file that grows by appending, and so may have a torn
// end. Throws Error if it has another heading.
std::vector<std::string_view> JournalLines(std::string_view text, std::string_view heading);

// JSON holds Unicode, but a file name is any bytes: "%" and all outside printable ASCII become %NN.
std::string EscapeBytes(std::string_view bytes);
std::string UnescapeBytes(std::string_view text);

}  // namespace op
