// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "opreport/symbols/symbol_table.h"

namespace op::report {

// Where in the sources one file's code came from.
class LineReader {
 public:
  struct Line {
    std::string_view file;  // lives as long as the reader
    unsigned number = 0;    // 0 if only the file is known
  };

  // Compilers give the start of some functions no line.
  static constexpr std::uint64_t kPrologueSize = 16;

  virtual ~LineReader() = default;
  // The innermost line at an address in `function`. Fastest in rising order.
  virtual std::optional<Line> FindLine(std::uint64_t address, const Symbol& function) = 0;
};

}  // namespace op::report
