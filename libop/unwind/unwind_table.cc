// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/unwind/unwind_table.h"

#include <gelf.h>

#include <algorithm>
#include <vector>

#include "libop/elf/loaded_image.h"
#include "libop/unwind/frame_sections.h"
#include "libop/unwind/machine_code.h"
#include "libop/unwind/rule_step.h"

namespace op {
namespace {

// As at a return. At a call the stack is aligned, and so holds more than the return address.
bool HasNoFrame(const FrameRules& rules) {
  return rules.frame.kind == FrameRules::Rule::Kind::kRegister &&
         rules.frame.number == kStackPointer && rules.frame.offset == sizeof(std::uint64_t);
}

UnwindTable::Outcome UnwindGo(const GoFrames::Frame& frame, ThreadState& thread) {
  using Kind = GoFrames::Kind;
  using Switch = UnwindTable::Outcome::Switch;
  if (frame.kind == Kind::kPlain || frame.kind == Kind::kInjected)
    return {UnwindGoFrame(frame, thread)};
  if (frame.kind != Kind::kSwitch) return {UnwindStep::kOutermost};
  return {.step = UnwindStep::kOutermost,
          .stack_switch = frame.size != 0 ? Switch::kWithFrame : Switch::kFrameless};
}

}  // namespace

std::shared_ptr<UnwindTable> UnwindTable::Of(const ElfFile& file, const ElfFile* debug_file) {
  GElf_Ehdr header;
  if (!file.is_64_bit() || gelf_getehdr(file.handle(), &header) == nullptr) return nullptr;
  auto table = std::make_shared<UnwindTable>();
  const LoadedImage image(file.handle());
  for (const LoadedImage::Segment& segment : image.segments()) {
    if (segment.executable) table->segments_.push_back({segment.addresses, segment.file_offset});
  }
  if (table->segments_.empty()) return nullptr;
  table->entry_point_ = header.e_entry;
  if (const std::optional<GoTable> go = GoTable::Find(file.handle())) table->go_ = GoFrames(*go);
  if (std::optional<ElfFile::Contents> section = ReadEhFrame(file))
    table->Add(std::move(*section), EhFrame::Section::kEhFrame);
  // Go's own says no more than its table does.
  if (table->go_.empty()) {
    if (auto section = ReadDebugFrame(debug_file != nullptr ? *debug_file : file))
      table->Add(std::move(*section), EhFrame::Section::kDebugFrame);
  }
  table->KeepLinkerCode(file, image);
  return table;
}

UnwindTable::UnwindTable(std::string eh_frame, std::uint64_t address, const ElfFile::Code& code)
    : segments_{code} {
  Add({std::move(eh_frame), address}, EhFrame::Section::kEhFrame);
}

void UnwindTable::Add(ElfFile::Contents contents, EhFrame::Section section) {
  Entries& added = sections_.emplace_back(Entries{std::move(contents.bytes)});
  added.parsed.emplace(AsBytes(added.bytes), contents.address, true, section);
}

void UnwindTable::KeepLinkerCode(const ElfFile& file, const LoadedImage& image) try {
  constexpr std::uint64_t kMaxSize = 1 << 20;
  for (const AddressRange& range : LinkerSections(file)) {
    if (range.size() > kMaxSize || (Find(range.start) && Find(range.end - 1))) continue;
    linker_code_.push_back(
        {std::string(AsText(image.Read(range.start, range.size()))), range.start});
  }
} catch (const Error&) {
  linker_code_.clear();
}

std::size_t UnwindTable::size() const {
  std::size_t total = go_.size();
  for (const Entries& section : sections_) total += section.bytes.size();
  for (const ElfFile::Contents& code : linker_code_) total += code.bytes.size();
  return total;
}

void UnwindTable::Age() {
  constexpr unsigned kQuietSeconds = 20;
  if (++quiet_seconds_ != kQuietSeconds) return;
  decltype(rows_)().swap(rows_);
  plain_rows_ = std::vector<PlainRow>(1);
}

// What is in no segment is taken to be at the first one's distance.
std::uint64_t UnwindTable::AddressOf(std::uint64_t file_offset) const {
  auto segment = std::ranges::find_if(segments_, [&](const ElfFile::Code& code) {
    return file_offset - code.file_offset < code.addresses.size();
  });
  if (segment == segments_.end()) segment = segments_.begin();
  return segment->addresses.start + (file_offset - segment->file_offset);
}

std::optional<UnwindTable::Described> UnwindTable::Find(std::uint64_t address) const {
  for (const Entries& section : sections_) {
    if (const EhFrame::Function* const function = section.parsed->Find(address))
      return Described{function, &section.parsed->CommonOf(*function)};
  }
  return std::nullopt;
}

GoFrames::Frame UnwindTable::GoFrameBefore(std::uint64_t file_offset) const {
  return go_.At(AddressOf(file_offset - 1));
}

UnwindTable::PlainRow& UnwindTable::SlotOf(std::uint64_t address) {
  return plain_rows_[(address * 0x9e3779b97f4a7c15 >> 32) * plain_rows_.size() >> 32];
}

void UnwindTable::Keep(const PlainRow& row) {
  constexpr std::size_t kMostSlots = 1 << 15;
  if (4 * ++kept_since_growing_ > plain_rows_.size() && plain_rows_.size() < kMostSlots) {
    kept_since_growing_ = 0;
    for (const PlainRow& old :
         std::exchange(plain_rows_, std::vector<PlainRow>(2 * plain_rows_.size()))) {
      if (old.is_used) SlotOf(old.address) = old;
    }
  }
  SlotOf(row.address) = row;
}

UnwindTable::Outcome UnwindTable::Unwind(std::uint64_t file_offset, ThreadState& thread) try {
  const std::uint64_t address = AddressOf(file_offset - (thread.was_interrupted ? 0 : 1));
  quiet_seconds_ = 0;
  if (const PlainRow& row = SlotOf(address); row.is_used && row.address == address) {
    return {.step = row.rules.Apply(thread),
            .is_last_byte = row.is_last_byte,
            .may_be_trampoline = row.may_be_trampoline};
  }
  if (!go_.empty()) {
    if (const GoFrames::Frame frame = go_.At(address); frame.kind != GoFrames::Kind::kNone)
      return UnwindGo(frame, thread);
  }
  return UnwindByEntry(address, thread);
} catch (const Error&) {
  return {UnwindStep::kFailed};
}

UnwindTable::Outcome UnwindTable::UnwindByEntry(std::uint64_t address, ThreadState& thread) {
  constexpr std::size_t kMaxRows = 1024;
  auto row = rows_.find(address);
  if (row == rows_.end()) {
    const std::optional<Described> described = Find(address);
    if (!described) return UnwindWithoutRule(address, thread);
    const auto [function, common] = *described;
    const std::size_t work = common->instructions.size() + function->instructions.size();
    if (work > thread.work_left) return {UnwindStep::kFailed};
    thread.work_left -= work;
    Row made{RulesAt(*common, *function, address)};
    Outcome& outcome = made.outcome;
    outcome.is_signal_frame = common->is_signal_frame;
    outcome.is_last_byte = address + 1 == function->code.end;
    outcome.may_be_trampoline =
        outcome.is_last_byte && (HasNoFrame(made.rules) || Find(address + 1));
    if (const auto plain = outcome.is_signal_frame ? std::nullopt : PlainRules::Of(made.rules)) {
      Keep({address, *plain, true, outcome.is_last_byte, outcome.may_be_trampoline});
      outcome.step = plain->Apply(thread);
      return outcome;
    }
    if (rows_.size() == kMaxRows) rows_.clear();
    row = rows_.emplace(address, made).first;
  }
  Outcome outcome = row->second.outcome;
  outcome.step = UnwindByRules(row->second.rules, outcome.is_signal_frame, thread);
  return outcome;
}

UnwindTable::Outcome UnwindTable::UnwindWithoutRule(std::uint64_t address,
                                                    ThreadState& thread) const {
  // The dynamic linker's entry point has no entry, and makes its calls within this many bytes.
  constexpr std::uint64_t kEntryCode = 64;
  const std::uint64_t pc = address + (thread.was_interrupted ? 0 : 1);
  for (const ElfFile::Contents& section : linker_code_) {
    const MachineCode code(AsBytes(section.bytes), section.address);
    if (code.Contains(address) && code.RuleAt(pc).Apply(thread)) return {UnwindStep::kCaller};
  }
  const bool starts_function = pc != address && Find(pc);
  if (entry_point_ != 0 && !Find(entry_point_) && !starts_function &&
      address - entry_point_ < (thread.was_interrupted ? 1 : kEntryCode)) {
    return {UnwindStep::kOutermost};
  }
  return {.step = UnwindStep::kNoRule, .may_be_trampoline = starts_function};
}

}  // namespace op
