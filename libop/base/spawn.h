// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <string>
#include <vector>

namespace op {

// Starts a program, with no shell. One without a slash is looked for in the PATH. `arguments`
// begin with the name that it is to have. Throws SystemError with `remedy`.
pid_t Spawn(const std::string& program, std::vector<std::string> arguments,
            const std::string& remedy, int output = STDOUT_FILENO, int errors = STDERR_FILENO);

// Its status, as waitpid gives it.
int AwaitExit(pid_t child);

}  // namespace op
