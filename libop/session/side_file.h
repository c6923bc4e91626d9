// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "libop/base/files.h"

namespace op {

// What the JSON files beside a session's samples have in common.

// Hands the document to `decode`, unless the file is absent. Throws Error if it is damaged or of a
// later version.
bool ReadSideFile(const fs::path& path, const std::function<void(const nlohmann::json&)>& decode);
// The file's contents, with the version added.
std::string FormatSideFile(nlohmann::json document);

// JSON holds Unicode, but a file name is any bytes: "%" and all outside printable ASCII become %NN.
std::string EscapeBytes(std::string_view bytes);
std::string UnescapeBytes(std::string_view text);

}  // namespace op
