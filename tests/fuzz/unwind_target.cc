// SPDX-License-Identifier: GPL-2.0-or-later

#include <elf.h>

#include "libop/base/system_calls.h"
#include "libop/unwind/machine_code.h"
#include "libop/unwind/unwind_table.h"
#include "oprofiled/resolve/code_origin.h"
#include "tests/fuzz/targets.h"

namespace op::testing {
namespace {

// The input serves as the stack too.
ThreadState ThreadOn(std::string_view input, bool was_interrupted) {
  ThreadState thread{
      .stack_address = 0x100, .stack = AsBytes(input), .was_interrupted = was_interrupted};
  thread.registers.fill(0x100);
  return thread;
}

void UseAsCode(std::string_view input, std::uint64_t places) {
  const MachineCode code(AsBytes(input), 0);
  for (std::uint64_t address = 0; address < places; ++address) {
    if (ThreadState thread = ThreadOn(input, true); code.RuleAt(address).Apply(thread))
      Require(thread.sp() > 0x100, "a caller's frame lies above");
    Require(!code.CalleeBefore(address) || code.FollowsCall(address), "a direct call is a call");
    code.IsFramelessUpTo(0, address);
    code.IsSignalReturn(address);
  }
}

// As code, and as an ELF file that lies a page into an archive.
void RunUnwinding(std::string_view input) {
  constexpr std::uint64_t kPage = 4096;
  const std::uint64_t places = std::min<std::uint64_t>(input.size(), 320);
  UseAsCode(input, places);
  const MappedFile archive{NewMemoryFile("archive")};
  if (::pwrite(archive.handle.get(), input.data(), input.size(), kPage) < 0)
    throw Error("it cannot be stored");
  const auto start = FindEmbeddedElf(archive, {.end = kPage, .file_offset = kPage});
  const std::optional<ElfFile> file = start ? CopyEmbeddedElf(archive, *start) : std::nullopt;
  const std::shared_ptr<UnwindTable> table = file ? UnwindTable::Of(*file) : nullptr;
  if (!table) throw Error("it has no code");
  for (std::uint64_t offset = 0; offset < places; ++offset) {
    ThreadState thread = ThreadOn(input, offset % 2 == 0);
    table->Unwind(offset, thread);
    table->GoFrameBefore(offset);
  }
}

template <typename... T>
std::string Laid(const T&... values) {
  return (std::string(AsText(std::as_bytes(std::span(&values, 1)))) + ...);
}

// A PLT, an indexed .eh_frame, and a .debug_frame that is stored as `debug_frame`.
std::string SmallProgram(const std::string& debug_frame, std::uint64_t flags) {
  using namespace std::string_literals;
  constexpr std::uint64_t kCode = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);
  const std::string names = "\0.plt\0.debug_frame\0"s;
  std::string body =
      "\xff\x35\2\0\0\0\xff\x25\4\0\0\0\x55\x48\x89\xe5\x74\1\xc9\xff\xd0\x5d\xc3\0"s;
  const std::uint64_t index = kCode + body.size();
  body += "\1\x1b\3\x3b"s + Laid(16, 1, -12, 42);
  body += Laid(18, 0) + "\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1"s + Laid(16, 26, -62, 4, 0);
  const std::uint64_t stored = kCode + body.size(), listed = stored + debug_frame.size();
  const std::uint64_t end = listed + names.size();
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_version = EV_CURRENT,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_shoff = end,
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = 2,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = 4,
      .e_shstrndx = 3};
  return Laid(header, Elf64_Phdr{.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = end},
              Elf64_Phdr{.p_type = PT_GNU_EH_FRAME, .p_vaddr = index, .p_filesz = 20}) +
         body + debug_frame + names +
         Laid(Elf64_Shdr{}, Elf64_Shdr{1, SHT_PROGBITS, 0, kCode, kCode, 12},
              Elf64_Shdr{6, SHT_PROGBITS, flags, 0, stored, debug_frame.size()},
              Elf64_Shdr{0, SHT_STRTAB, 0, 0, listed, names.size()});
}

std::vector<std::string> UnwindingSeeds() {
  using namespace std::string_literals;
  const std::string plain = Laid(16, -1) + "\4\0\x08\0\1\x78\x10\x0c\7\x08\x90\1"s +
                            Laid(23, 0, std::uint64_t{192}, std::uint64_t{7}) + "\x41\x0e\x10";
  // A frame of zstd with one block, which is stored as it is.
  const std::string packed = Laid(Elf64_Chdr{2, 0, plain.size(), 1}) + "\x28\xb5\x2f\xfd\x20" +
                             static_cast<char>(plain.size()) +
                             Laid(plain.size() << 3 | 1).substr(0, 3) + plain;
  return {SmallProgram(plain, 0), SmallProgram(packed, SHF_COMPRESSED)};
}

}  // namespace

FuzzTarget UnwindingTarget() { return {"unwinding", RunUnwinding, UnwindingSeeds}; }

}  // namespace op::testing
