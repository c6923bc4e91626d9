// SPDX-License-Identifier: GPL-2.0-or-later
#include <cerrno>

#include "libop/base/installation.h"
#include "libop/base/program.h"
#include "opcontrol/controller.h"
#include "opcontrol/module.h"

namespace op {
namespace {

[[noreturn]] void HandOver(const char* name, const char* option) {
  const fs::path program = InstalledProgram(name);
  ::execl(program.c_str(), name, option, nullptr);
  const int cause = errno;
  throw SystemError(cause, "cannot run " + program.string(), "reinstall oprofile-ng");
}

int Main(int argc, char** argv) {
  const std::optional<Command> command = ParseCommand(argc, argv, PrintNotice);
  if (!command) return 0;
  if (command->action == Command::Action::kListEvents) HandOver("ophelp", nullptr);
  if (command->action == Command::Action::kCheck) HandOver("oprofiled", "--check");
  const SystemPaths paths = SystemPaths::FromEnvironment();
  const bool owns_module = ::geteuid() == 0 && !paths.is_moved();
  // First, as the module's parameter may change what the machine offers.
  if (owns_module) LoadModuleFor(*command, PrintNotice);
  Controller(paths, ProbeMachineForOpcontrol(), PrintNotice).Run(*command);
  if (owns_module && command->action == Command::Action::kDeinit) UnloadModule(PrintNotice);
  return 0;
}

}  // namespace
}  // namespace op

int main(int argc, char** argv) {
  return op::RunProgram("opcontrol", [&] { return op::Main(argc, argv); });
}
