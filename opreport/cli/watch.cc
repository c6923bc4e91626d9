// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/cli/watch.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <thread>

#include "libop/base/paths.h"
#include "libop/base/text.h"

namespace op::report {
namespace {

std::string Title(std::chrono::seconds period) {
  const std::time_t now = std::time(nullptr);
  std::tm fields{};
  std::array<char, 16> clock{};
  std::strftime(clock.data(), clock.size(), "%T", ::localtime_r(&now, &fields));
  return fmt::format("{}: the last {} s", clock.data(), period.count());
}

// The terminal cuts the long lines itself, as it knows how wide each character is.
std::string FitToScreen(const std::string& text, const Words& notices, std::size_t rows) {
  constexpr std::size_t kMostNotices = 3;
  const std::size_t notice_rows = std::min({notices.size(), kMostNotices, rows / 2});
  std::vector<std::string_view> lines = SplitLines(text);
  lines.resize(std::min(lines.size(), rows - notice_rows - 1));
  lines.insert(lines.end(), notices.end() - static_cast<std::ptrdiff_t>(notice_rows),
               notices.end());
  std::string screen = "\x1b[H\x1b[?7l";
  for (const std::string_view line : lines) screen += fmt::format("\x1b[K{}\n", line);
  return screen + "\x1b[J\x1b[?7h";
}

}  // namespace

void Watch(std::chrono::seconds period, Tool& tool, const std::function<void()>& report) {
  if (const std::string& folder = tool.select_options().session_dir; !IsDirectory(folder)) {
    throw Error("there is no session directory " + folder,
                "run opcontrol --start, or give --session-dir");
  }
  auto next = std::chrono::steady_clock::now();
  for (bool is_first = true;; is_first = false) {
    Tool::Captured captured;
    try {
      tool.Capture(report, captured);
    } catch (const NoSamplesError&) {
      captured.output.Write("No new samples.\n");
    }
    const std::string text =
        is_first ? "Watching. Ctrl-C ends it.\n" : Title(period) + '\n' + captured.output.text();
    winsize size{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1) {
      WriteAll(STDOUT_FILENO, FitToScreen(text, captured.notices, size.ws_row), "the output");
    } else {
      for (const std::string& notice : captured.notices) tool.feedback().notify(notice);
      if (!is_first) WriteAll(STDOUT_FILENO, text + '\n', "the output");
    }
    next = std::max(next + period, std::chrono::steady_clock::now());
    std::this_thread::sleep_until(next);
  }
}

}  // namespace op::report
