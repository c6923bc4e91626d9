// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/elf/kernel_image.h"

#include <elf.h>

#include <gmock/gmock.h>

#include "libop/elf/snapshot.h"
#include "libop/elf/symbol_list.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(SymbolList, KeepsCodeAndSortsOutModules) {
  const SymbolList list = ParseSymbolList(
      "\xef\xbb\xbf# copied\r\n0000000000000000 A percpu\r\n\r\n  FFFFFFFF81000000  T  _stext \r\n"
      "         U undefined\nffffffff810000f0 t __pfx_idle\nffffffff81000100 t idle\n"
      "ffffffff82000000 D jiffies\nffffffffc0000000 t probe\t[ext4]\n");
  EXPECT_THAT(list.kernel, ElementsAre(CodeSymbol{0xffffffff81000000, 0, "_stext", true},
                                       CodeSymbol{0xffffffff81000100, 0, "idle", false}));
  EXPECT_THAT(list.modules.at("ext4"), ElementsAre(CodeSymbol{0xffffffffc0000000, 0, "probe"}));
}

TEST(RunningKernel, IsWhatTheWholeListGives) {
  const testing::ScratchDir dir;
  const std::string code =
      "ffffffff9a000000 T startup\nffffffff9a000000 T _stext\nffffffff9a000040 t idle\n";
  for (const std::string& list :
       {"0 A percpu\n" + code + "ffffffff9a000080 T _etext\nffffffff9b000000 t init\n", code}) {
    const KernelImage whole = KernelImageOf(ParseSymbolList(list).kernel);
    const RunningKernel running = ReadRunningKernel(dir.Write("kallsyms", list));
    EXPECT_EQ(running.text, whole.text);
    EXPECT_EQ(running.snapshot.Contents(), whole.TakeSnapshot().Contents());
  }
}

TEST(KernelImage, NamesTheCauseWhenAFileIsOfNoUse) {
  const testing::ScratchDir dir;
  const auto error_for = [&](std::string_view contents) {
    return testing::ErrorOf([&] { ReadKernelImage(dir.Write("image", contents)); });
  };
  EXPECT_THAT(error_for("0000000000000000 T _stext\n"), HasSubstr("kptr_restrict"));
  EXPECT_THAT(
      error_for("ffffffffffffffff B The real System.map is in the linux-image-dbg package\n"),
      HasSubstr("Debian's stub"));
  EXPECT_THAT(error_for(std::string("MZ") + '\0'), HasSubstr("compressed"));
  EXPECT_THAT(error_for("1000 T a\nhello\n"), HasSubstr("line 2"));
  EXPECT_THAT(error_for(""), HasSubstr("no functions"));
  EXPECT_THAT(error_for(Snapshot(ElfFile::Code{{1, 2}}).Contents()), HasSubstr("stripped"));
}

TEST(Snapshot, IsAnElfFileWithTheOriginalsPlaceAndSymbols) {
  const testing::ScratchDir dir;
  const CodeSymbol global{0x401010, 16, "main", true};
  const CodeSymbol local{0x401020, 0, "helper", false};
  const std::string bytes =
      Snapshot({{0x401000, 0x9000000}, 0x1000}, {global, {0x100, 0, "outside"}, local}).Contents();
  const ElfFile elf = ElfFile::Open(OpenRegularFile(dir.Write("snapshot", bytes))).value();
  EXPECT_LT(bytes.size(), 1000u);
  EXPECT_EQ(elf.TextSection().value().addresses, (AddressRange{0x401000, 0x9000000}));
  EXPECT_EQ(elf.TextSection().value().file_offset, 0x1000u);
  EXPECT_THAT(elf.CodeSymbols(), ElementsAre(local, global));
}

TEST(Snapshot, CanHaveContentsForOldReaders) {
  std::string bytes;
  Snapshot({{0x1000, 0x9000}}, {{0x1000, 0, "start"}})
      .Write([&](std::string_view part) { bytes += part; }, Snapshot::Text::kZeros);
  const std::size_t table_size = bytes.size();
  const auto text = Load<Elf64_Shdr>(AsBytes(bytes), sizeof(Elf64_Ehdr) + sizeof(Elf64_Shdr));
  EXPECT_EQ(text.sh_type, unsigned{SHT_PROGBITS});
  EXPECT_EQ(text.sh_offset, table_size);
}

}  // namespace
}  // namespace op
