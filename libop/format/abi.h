// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "libop/base/bytes.h"
#include "libop/format/sample_file.h"

namespace op {

// A session's `abi` file gives the byte order and layout of its sample files, as "name value"
// lines, so that another machine can convert them.
using Abi = std::map<std::string, std::uint32_t, std::less<>>;

// This machine's, for sample files of one version.
std::string FormatAbi(FileVersion version);

// Throws Error with a reason that reads well after the file's name.
Abi ParseAbi(std::string_view text);

// Whether the files that it describes can be read here as they are.
bool IsNativeAbi(const Abi& abi);

// The same sample file in this machine's byte order and layout, for ParseSampleFile to check.
// Throws Error with a reason that reads well after the file's name.
std::string ToNativeSampleFile(Bytes foreign, const Abi& abi);

}  // namespace op
