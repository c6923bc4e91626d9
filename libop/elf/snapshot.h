// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <vector>

#include "libop/elf/elf_file.h"

namespace op {

// A small ELF file that holds symbols and no code. Its one section, .text, takes no room but claims
// the addresses and the file offset of `code`, so any reader maps samples as for the real image.
// Symbols outside `code` are left out.
std::string BuildSnapshot(const ElfFile::Code& code, const std::vector<CodeSymbol>& symbols);

// OProfile before 0.9.8 sees symbols only in a section that has contents. This gives a kernel's
// snapshot a .text of zeros at its end, and returns the length to which the file must be extended.
std::uint64_t GiveSnapshotContents(std::string& snapshot);

}  // namespace op
