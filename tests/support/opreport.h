// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <string>
#include <vector>

#include <boost/filesystem/operations.hpp>
#include <gtest/gtest.h>

#include "libop/base/files.h"
#include "libop/base/spawn.h"
#include "libop/base/system_calls.h"
#include "libop/base/text.h"

namespace op::testing {

// By image, a count for each event.
using ReportRows = std::map<std::string, std::vector<std::uint64_t>>;

// The summary that the opreport beside this program prints.
inline ReportRows RunOpreport(const fs::path& session_dir) {
  const UniqueFd output = NewMemoryFile("report");
  const fs::path program = fs::read_symlink("/proc/self/exe").parent_path() / "opreport";
  EXPECT_EQ(AwaitExit(Spawn(program.string(),
                            {"opreport", "--no-header", "--session-dir=" + session_dir.string()},
                            "", output.get())),
            0);
  ::lseek(output.get(), 0, SEEK_SET);
  const std::string text = ReadAll(output.get(), "the report");
  ReportRows rows;
  for (const std::string_view line : SplitLines(text)) {
    const std::vector<std::string_view> words = SplitWords(line);
    for (std::size_t at = 0; at + 1 < words.size(); at += 2) {
      rows[std::string(words.back())].push_back(ParseNumber(words[at]).value_or(~0ull));
    }
  }
  return rows;
}

}  // namespace op::testing
