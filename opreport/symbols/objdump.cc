// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/symbols/objdump.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "libop/base/files.h"
#include "libop/base/spawn.h"
#include "libop/base/system_calls.h"
#include "libop/base/text.h"

namespace op::report {
namespace {

void ReadLines(int fd, const std::function<void(std::string_view)>& visit) {
  std::string pending;
  std::array<char, 1 << 16> block;
  for (ssize_t got = 0; (got = ::read(fd, block.data(), block.size())) != 0;) {
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw SystemError(errno, "cannot read from objdump");
    pending.append(block.data(), static_cast<std::size_t>(got));
    std::size_t start = 0;
    for (std::size_t end = 0; (end = pending.find('\n', start)) != std::string::npos;
         start = end + 1) {
      visit(std::string_view{pending}.substr(start, end - start));
    }
    pending.erase(0, start);
  }
  if (!pending.empty()) visit(pending);
}

}  // namespace

void RunObjdump(const Words& arguments, const std::function<void(std::string_view)>& visit,
                const Notify& notify) {
  // Its warnings go to a file, so that there is only one pipe to drain.
  const UniqueFd errors = NewMemoryFile("objdump");
  std::array<int, 2> ends{};
  if (!errors || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw SystemError(errno, "cannot run objdump");
  }
  const UniqueFd output(ends[0]);
  Words words = {"objdump"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const pid_t pid =
      Spawn("objdump", std::move(words), "install binutils", UniqueFd(ends[1]).get(), errors.get());
  ReadLines(output.get(), visit);
  const int status = AwaitExit(pid);

  ::lseek(errors.get(), 0, SEEK_SET);
  const std::string text = ReadAll(errors.get(), "the warnings of objdump");
  const std::vector<std::string_view> warnings = SplitLines(text);
  if (status != 0) {
    throw Error("objdump failed: " + std::string(warnings.empty() ? "it was killed" : warnings[0]));
  }
  for (const std::string_view warning : warnings) {
    if (!warning.empty()) notify(std::string(warning));
  }
}

}  // namespace op::report
