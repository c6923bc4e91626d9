// SPDX-License-Identifier: GPL-2.0-or-later
#include <cerrno>

#include "libop/base/installation.h"
#include "libop/base/program.h"
#include "opcontrol/controller.h"

namespace op {
namespace {

int Main(int argc, char** argv) {
  const std::optional<Command> command = ParseCommand(argc, argv, PrintNotice);
  if (!command) return 0;
  if (command->action == Command::Action::kListEvents) {
    const fs::path ophelp = InstalledProgram("ophelp");
    ::execl(ophelp.c_str(), "ophelp", nullptr);
    const int cause = errno;
    throw SystemError(cause, "cannot run " + ophelp.string(), "reinstall oprofile-ng");
  }
  Controller(SystemPaths::FromEnvironment(), ProbeMachine(), PrintNotice).Run(*command);
  return 0;
}

}  // namespace
}  // namespace op

int main(int argc, char** argv) {
  return op::RunProgram("opcontrol", [&] { return op::Main(argc, argv); });
}
