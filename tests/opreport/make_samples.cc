// SPDX-License-Identifier: GPL-2.0-or-later
// Writes a sample file with known counts, for the tests of the report tools.
// usage: make-samples FILE [FIELD=NUMBER...] <<<"KEY COUNT..."
//   FIELD  version, cpu, code, mhz, mtime, kernel or callee-kernel; the rest is in the file's name
//   KEY    a number, or CALLER,CALLEE for an arc
#include <iostream>
#include <map>

#include "libop/base/program.h"
#include "libop/base/text.h"
#include "libop/format/sample_path.h"
#include "libop/format/sample_table.h"

namespace op {
namespace {

std::uint64_t Number(std::string_view text) {
  const std::optional<std::uint64_t> number = ParseNumber(text, 0);
  if (!number) throw Error("not a number: " + std::string(text));
  return *number;
}

SampleHeader HeaderOf(const std::string& file, const std::vector<std::string>& settings) {
  constexpr std::uint64_t kTimerCpu = 4;
  std::map<std::string_view, std::uint64_t> fields = {{"version", 0x12}, {"cpu", kTimerCpu}};
  for (const std::string& setting : settings) {
    const std::vector<std::string_view> sides = Split(setting, '=');
    fields[sides.front()] = Number(sides.back());
  }
  const auto word = [&](std::string_view name) { return static_cast<std::uint32_t>(fields[name]); };
  const SamplePath path = ParseSamplePath(file.substr(file.find('{')));
  return {.version = FileVersion{word("version")},
          .cpu_number = word("cpu"),
          .event_code = word("code"),
          .unit_mask = path.unit_mask,
          .count = path.count,
          .is_kernel = fields["kernel"] != 0,
          .cpu_mhz = static_cast<double>(fields["mhz"]),
          .mtime = fields["mtime"],
          .callee_is_kernel = fields["callee-kernel"] != 0,
          .anon_start = path.image.start};
}

int MakeSamples(const std::vector<std::string>& arguments) {
  const std::string& file = arguments.at(1);
  SampleTable table(HeaderOf(file, {arguments.begin() + 2, arguments.end()}));
  for (std::string key, count; std::cin >> key >> count;) {
    const std::vector<std::string_view> ends = Split(key, ',');
    table.Add(ends.size() == 1 ? Number(key) : ArcKey(Number(ends[0]), Number(ends[1])),
              Number(count));
  }
  MakeDirectories(fs::path(file).parent_path());
  ReplaceFile(file, AsText(table.bytes()));
  return 0;
}

}  // namespace
}  // namespace op

int main(int argc, char** argv) {
  return op::RunProgram("make-samples", [&] { return op::MakeSamples({argv, argv + argc}); });
}
