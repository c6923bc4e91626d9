// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "libop/elf/elf_file.h"
#include "oprofiled/attribute/processes.h"
#include "oprofiled/store/image.h"

namespace op {

// Says which image a region of a process belongs to.
class UserImages {
 public:
  explicit UserImages(bool reads_unwind_tables) : reads_unwind_tables_(reads_unwind_tables) {}

  Location Locate(std::uint32_t pid, Process& process, Region& region, std::uint64_t address);
  // Null for anonymous memory.
  const Image* FileOf(std::uint32_t pid, Region& region);

  // Forgets the images that no process maps any longer, once there are many.
  void Sweep();

 private:
  ImagePtr FindFile(std::uint32_t pid, const MappedCode& code);
  std::shared_ptr<UnwindTable> UnwindTableOf(const ElfFile& file);
  ImagePtr NewAnonymous(std::uint32_t pid, const MappedCode& code);

  // By path and identity.
  std::map<std::pair<std::string, std::string>, ImagePtr> files_;
  std::array<Image, 2> vdsos_;  // what all processes' copies share: 32-bit, 64-bit
  bool reads_unwind_tables_;
  std::size_t unwind_bytes_ = 0;
};

}  // namespace op
