// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/command_line.h"
#include "libop/events/event.h"
#include "libop/settings/settings.h"

namespace op {

// What operf and ocount have in common on the command line and the terminal.

// Applies the options and returns the command that follows them, or nothing after --help and its
// like. As in OProfile 1.x, a long option may be shortened while it stays unique. Throws Error.
std::optional<std::vector<std::string>> ParseToolOptions(const char* program, const char* synopsis,
                                                         std::vector<Option> options, int argc,
                                                         const char* const* argv);

// `apply` functions that add the items of a comma list.
std::function<void(std::string_view)> AddDomains(std::vector<std::string>& domains);
std::function<void(std::string_view)> AddEvents(std::vector<std::string>& events);
std::function<void(std::string_view)> AddTasks(std::vector<std::uint32_t>& tasks);

Option SourceOption(SourceChoice& source);

// For --verbose: "NAME: type 4, config 0x3c, ...".
std::string DescribeEncoding(const Event& event);
// For a run with no command to end it. OProfile says it on stdout.
void AnnounceHowToStop(std::string_view program, std::string_view activity,
                       std::FILE* stream = stdout);

}  // namespace op
