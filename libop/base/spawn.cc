// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/spawn.h"

#include <spawn.h>
#include <sys/wait.h>

#include <cerrno>

#include "libop/base/error.h"

namespace op {

pid_t Spawn(const std::string& program, std::vector<std::string> arguments,
            const std::string& remedy, int output, int errors) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  if (output != STDOUT_FILENO) ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (errors != STDERR_FILENO) ::posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  pid_t child = 0;
  const int cause =
      ::posix_spawnp(&child, program.c_str(), &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) throw SystemError(cause, "cannot run " + program, remedy);
  return child;
}

int AwaitExit(pid_t child) {
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace op
