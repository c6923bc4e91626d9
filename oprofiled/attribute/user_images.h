// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "oprofiled/attribute/processes.h"
#include "oprofiled/store/image.h"

namespace op {

// Says which image a region of a process belongs to.
class UserImages {
 public:
  Location Locate(std::uint32_t pid, Process& process, Region& region, std::uint64_t address);
  // Null for anonymous memory.
  const Image* FileOf(std::uint32_t pid, Region& region);

  // Forgets the images that no process maps any longer, once there are many.
  void Sweep();

 private:
  ImagePtr FindFile(std::uint32_t pid, const MappedCode& code);
  ImagePtr NewAnonymous(std::uint32_t pid, const MappedCode& code);

  // By path and identity.
  std::map<std::pair<std::string, std::string>, ImagePtr> files_;
  std::array<std::shared_ptr<const std::string>, 2> vdso_snapshots_;  // 32-bit, 64-bit
};

}  // namespace op
