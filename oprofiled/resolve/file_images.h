// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "libop/elf/elf_file.h"
#include "oprofiled/resolve/code_origin.h"
#include "oprofiled/source/sample.h"
#include "oprofiled/store/image.h"

namespace op {

// The images of the files that the host's processes map. Any thread may use it.
class FileImages {
 public:
  explicit FileImages(bool reads_unwind_tables) : reads_unwind_tables_(reads_unwind_tables) {}

  struct Found {
    ImagePtr image;                 // null if the mapping is not of one
    std::uint64_t file_offset = 0;  // of the mapping in that
  };

  // It waits for the file's file system, or for the process, if need be for ever.
  Found Find(std::uint32_t pid, MappedCode code, const std::optional<CoveredCode>& covered);
  // What can be said of the file without a look at it.
  static ImagePtr StandInFor(const MappedCode& code);
  // Gives `image` the symbols and the unwind table of a file that reports will not find.
  void KeepContents(const ElfFile& file, Image& image);

  // Forgets the images that no process has mapped for a while, or at once if there are many. Only
  // the thread that unwinds may call it, about once a second.
  void Sweep();

 private:
  ImagePtr ImageOf(std::uint32_t pid, const MappedCode& code, std::optional<MappedFile>& file,
                   std::optional<std::uint64_t> embedded_at);
  bool WantsUnwindTables() const;
  std::shared_ptr<UnwindTable> UnwindTableOf(const ElfFile& file,
                                             const std::optional<ElfFile>& debug_file);

  const bool reads_unwind_tables_;
  std::atomic<std::size_t> unwind_bytes_ = 0;
  std::mutex mutex_;  // never held while a file is touched
  struct Known {
    ImagePtr image;
    bool was_out_of_reach = false;  // it was made of a file that reports will not find
    unsigned idle_sweeps = 0;
  };
  std::map<std::pair<std::string, std::string>, Known> images_;  // by path and identity
};

}  // namespace op
