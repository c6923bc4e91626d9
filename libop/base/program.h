// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace op {

// "NAME: oprofile 0.9.9 ...": scripts read the release that is imitated from the third word.
std::string VersionLine(std::string_view program);

// Writes a line to stderr, with control characters made harmless.
void PrintNotice(const std::string& line);

// The whole of a main(). An exception, or output that could not be written, becomes one line on
// stderr, "NAME error: PROBLEM; REMEDY", and status 1.
int RunProgram(std::string_view program, const std::function<int()>& body);

}  // namespace op
