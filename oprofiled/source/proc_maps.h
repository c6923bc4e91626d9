// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/files.h"
#include "oprofiled/source/sample.h"

namespace op {

// The executable regions in the text of /proc/PID/maps.
std::vector<MappedCode> ParseProcMaps(std::string_view text);

// Nothing for a kernel thread, or for a process that is gone or may not be read.
std::optional<RunningProcess> ReadProcess(std::uint32_t pid);
std::vector<RunningProcess> ReadAllProcesses();

// The processes in /proc, or the threads in /proc/PID/task, in order.
std::vector<std::uint32_t> TasksIn(const fs::path& folder);
// The threads that a process has now. Empty if it is gone.
std::vector<std::uint32_t> ThreadsOf(std::uint32_t pid);

// Both are empty if the process is gone.
std::string ReadCommand(std::uint32_t pid);
std::string ReadCommandLine(std::uint32_t pid);

}  // namespace op
