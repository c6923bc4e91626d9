// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opreport/symbols/symbol_table.h"

namespace op::report {

// All use of libbfd, whose interface changes with each release. It is not thread-safe, even on
// separate files.
class BfdReader {
 public:
  struct Line {
    std::string file;
    unsigned number = 0;  // 0 if only the file is known
  };

  // A file that libbfd cannot read yields nothing.
  explicit BfdReader(const std::string& path);
  BfdReader(const BfdReader&) = delete;
  BfdReader& operator=(const BfdReader&) = delete;
  ~BfdReader();

  // The innermost source line at an address in the symbol of that name. Fastest in rising order.
  std::optional<Line> FindLine(std::uint64_t address, std::string_view symbol);
  // NAME@plt for each stub that calls into a library.
  std::vector<ListedSymbol> PltSymbols();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The source form of a C++ or Rust name, or nothing.
std::optional<std::string> BfdDemangle(const std::string& name);

}  // namespace op::report
