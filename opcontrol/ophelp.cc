// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include "libop/base/command_line.h"
#include "libop/base/program.h"
#include "libop/events/catalog.h"
#include "libop/format/cpu_type.h"

int main(int argc, char** argv) {
  return op::RunProgram("ophelp", [&] {
    std::string cpu_type(op::kTimerCpuType);
    const op::CommandLine command_line{
        "ophelp",
        "[OPTION...] [EVENT...]",
        {{"cpu-type", 'c', "TYPE", "answer for this type of CPU", op::SetText(cpu_type)}}};
    if (!command_line.Parse(argc, argv)) return 0;
    const std::string spec = op::EventCatalog::ForCpuType(cpu_type).DefaultEventSpec();
    fmt::print("{}\n", spec.empty() ? "Using timer interrupt." : spec);
    return 0;
  });
}
