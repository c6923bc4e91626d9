// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "libop/base/files.h"
#include "libop/elf/elf_file.h"
#include "oprofiled/store/image.h"

namespace op {

// The host's kernel modules. The kernel announces neither a load nor an unload, so the list is
// read again whenever a drain finds a sample that may be a module's.
class ModuleMap {
 public:
  // `root` holds proc and sys.
  explicit ModuleMap(fs::path root) : root_(std::move(root)) {}

  // Its image is null if no module is there.
  Location Locate(std::uint64_t address);
  void NextDrain() { list_is_fresh_ = false; }

 private:
  struct Module {
    std::string name;
    std::uint64_t size = 0;  // as listed: since Linux 6.4 that includes data, which lies elsewhere
    std::string build_id;
    std::uint64_t code_size = 0;
    ImagePtr image;  // null until its symbols have been read
  };

  void ReadList();
  void ReadSymbols();

  fs::path root_;
  std::string list_;
  bool list_is_fresh_ = false;
  std::map<std::uint64_t, Module> modules_;  // by address
};

// The build ID in a file of ELF notes in /sys, or "".
std::string ReadBuildIdNote(const fs::path& path);

}  // namespace op
