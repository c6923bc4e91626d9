// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "oprofiled/guest/guest_kernel.h"

namespace op {

// A line of /proc/kallsyms.
struct KernelSymbol {
  std::uint64_t address = 0;
  char type = 0;
  std::string name;

  bool operator==(const KernelSymbol&) const = default;
};

struct Kallsyms {
  std::vector<KernelSymbol> symbols;
  std::size_t position = 0;  // of its tokens, in the memory that was searched

  // 0 if there is none.
  std::uint64_t AddressOf(std::string_view name) const;
};

// The first `size` bytes of some memory, or fewer if it ends. Valid until the next call.
using GrowingView = std::function<std::string_view(std::size_t size)>;

// A kernel's image from where its constants may begin.
struct KernelConstants {
  std::uint64_t address = 0;  // of a page
  GrowingView view;
};

// Finds the compressed symbol table of the kernel that starts at `start`, by its shape. Asks for
// little more than lies before the table's end. Throws Error.
Kallsyms DecodeKallsyms(const KernelConstants& memory, std::uint64_t start);

// As in its banner: "6.1.0-18-amd64". Empty if it has none.
std::string FindLinuxRelease(const KernelConstants& memory);

}  // namespace op
