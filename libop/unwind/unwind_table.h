// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "libop/unwind/go_frames.h"
#include "libop/unwind/plain_rules.h"

namespace op {

class LoadedImage;

// Finds the callers of one program's or library's code, by all that its file says of them.
class UnwindTable {
 public:
  struct Outcome {
    // Go's runtime has moved to this stack here, and the frame pointer leads back to the other.
    enum class Switch : std::uint8_t { kNone, kWithFrame, kFrameless };

    UnwindStep step = UnwindStep::kNoRule;
    Switch stack_switch = Switch::kNone;
    bool is_signal_frame = false;
    bool is_last_byte = false;  // of its function
    // The return address is where a function could start, so perhaps no call has pushed it.
    bool may_be_trampoline = false;
  };

  // Null if the file has no 64-bit code. `debug_file` has its .debug_frame, if that was split off.
  static std::shared_ptr<UnwindTable> Of(const ElfFile& file, const ElfFile* debug_file = nullptr);
  UnwindTable() = default;
  UnwindTable(std::string eh_frame, std::uint64_t address, const ElfFile::Code& code);
  UnwindTable(const UnwindTable&) = delete;
  UnwindTable& operator=(const UnwindTable&) = delete;

  // `file_offset` is that of the program counter. With kCaller, `thread` has become the caller.
  Outcome Unwind(std::uint64_t file_offset, ThreadState& thread);
  bool is_go() const { return !go_.empty(); }
  // The frame of the function in which a return address lies.
  GoFrames::Frame GoFrameBefore(std::uint64_t file_offset) const;
  std::size_t size() const;
  // Call it about once a second. The rules that it has worked out can be far larger than the table,
  // and are freed after a quiet while.
  void Age();

 private:
  struct Entries {
    std::string bytes;
    std::optional<EhFrame> parsed;
  };
  struct Described {
    const EhFrame::Function* function;
    const EhFrame::Common* common;
  };
  struct Row {
    FrameRules rules;
    Outcome outcome;  // but for its step
  };

  struct alignas(32) PlainRow {
    std::uint64_t address = 0;
    PlainRules rules;
    bool is_used = false;
    bool is_last_byte = false;
    bool may_be_trampoline = false;
  };

  PlainRow& SlotOf(std::uint64_t address);
  void Keep(const PlainRow& row);
  Outcome UnwindByEntry(std::uint64_t address, ThreadState& thread);
  void Add(ElfFile::Contents contents, EhFrame::Section section);
  void KeepLinkerCode(const ElfFile& file, const LoadedImage& image);
  std::uint64_t AddressOf(std::uint64_t file_offset) const;
  std::optional<Described> Find(std::uint64_t address) const;
  Outcome UnwindWithoutRule(std::uint64_t address, ThreadState& thread) const;

  std::vector<ElfFile::Code> segments_;  // the executable ones
  std::uint64_t entry_point_ = 0;
  std::list<Entries> sections_;
  GoFrames go_;
  std::vector<ElfFile::Contents> linker_code_;  // that no entry describes
  // The rules that have been worked out. A plain row replaces the one that had its slot.
  std::vector<PlainRow> plain_rows_ = std::vector<PlainRow>(1);
  std::size_t kept_since_growing_ = 0;
  std::unordered_map<std::uint64_t, Row> rows_;
  unsigned quiet_seconds_ = 0;
};

}  // namespace op
