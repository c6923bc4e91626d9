// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/progress.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "libop/base/files.h"

namespace op {
namespace {

constexpr std::chrono::milliseconds kAtOnce(0);

// Blocks until the text has come.
std::string ReadUntil(int fd, std::string_view wanted) {
  std::string text;
  for (char c = 0; !text.ends_with(wanted) && ::read(fd, &c, 1) == 1;) text += c;
  return text;
}

TEST(Progress, ShowsOnATerminalAndErasesItself) {
  const UniqueFd screen(::posix_openpt(O_RDWR | O_NOCTTY));
  if (!screen || ::unlockpt(screen.get()) != 0) GTEST_SKIP() << "needs a pseudo-terminal";
  const UniqueFd terminal(::open(::ptsname(screen.get()), O_RDWR | O_NOCTTY));
  ::setenv("TERM", "xterm", 1);
  Progress progress(terminal.get(), kAtOnce);

  progress.Begin("Reading", 3);
  progress.Advance();
  EXPECT_THAT(ReadUntil(screen.get(), "1 of 3"), ::testing::EndsWith("\r\x1b[KReading: 1 of 3"));

  progress.End();
  WriteAll(terminal.get(), "report", "the terminal");
  EXPECT_THAT(ReadUntil(screen.get(), "report"), ::testing::EndsWith("s)\r\x1b[Kreport"));
}

TEST(Progress, NeverWritesToAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const UniqueFd reader(ends[0]);
  {
    const UniqueFd writer(ends[1]);
    Progress progress(writer.get(), kAtOnce);
    progress.Begin("Reading", 3);
    std::this_thread::sleep_for(std::chrono::milliseconds(300));  // longer than one redraw
  }
  EXPECT_EQ(ReadAll(reader.get(), "the pipe"), "");
}

}  // namespace
}  // namespace op
