// SPDX-License-Identifier: GPL-2.0-or-later
// Writes a session of one library's samples, at seeded addresses of its code.
// usage: bench-session SESSION-DIR LIBRARY FILES ADDRESSES-IN-EACH
// Several files are those of processes on each of 8 CPUs.
#include <sys/stat.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "libop/base/program.h"
#include "libop/elf/elf_file.h"
#include "libop/format/sample_path.h"
#include "libop/format/sample_table.h"
#include "libop/session/layout.h"

namespace op {
namespace {

int WriteSession(const std::vector<std::string>& arguments) {
  constexpr std::uint32_t kTimerCpu = 4;
  constexpr std::uint32_t kCpus = 8;
  const std::string& library = arguments.at(2);
  const auto files = static_cast<std::uint32_t>(std::stoul(arguments.at(3)));
  const std::size_t addresses = std::stoul(arguments.at(4));
  const std::optional<ElfFile> elf = ElfFile::Open(OpenRegularFile(library));
  const std::optional<ElfFile::Code> text = elf ? elf->TextSection() : std::nullopt;
  struct stat status {};
  if (!text || text->addresses.size() < addresses || ::stat(library.c_str(), &status) != 0) {
    throw Error(library + " has too little code");
  }
  std::vector<std::uint64_t> keys(text->addresses.size());
  std::iota(keys.begin(), keys.end(), text->file_offset);
  std::mt19937 random(1);
  std::ranges::shuffle(keys, random);

  for (std::uint32_t file = 0; file < files; ++file) {
    SampleTable table(SampleHeader{.cpu_number = kTimerCpu,
                                   .mtime = static_cast<std::uint64_t>(status.st_mtime)});
    for (std::size_t index = 0; index < addresses; ++index) {
      table.Add(keys[(file * addresses + index) % keys.size()], 1 + random() % 20);
    }
    SamplePath path{ImageName::Of(library), ImageName::Of(library), std::nullopt, "TIMER"};
    if (files > 1) {
      path.tgid = path.tid = 1000 + file / kCpus;
      path.cpu = file % kCpus;
    }
    const fs::path name = SessionDirPaths{arguments.at(1)}.current().root / FormatSamplePath(path);
    MakeDirectories(name.parent_path());
    ReplaceFile(name, AsText(table.bytes()));
  }
  return 0;
}

}  // namespace
}  // namespace op

int main(int argc, char** argv) {
  return op::RunProgram("bench-session", [&] { return op::WriteSession({argv, argv + argc}); });
}
