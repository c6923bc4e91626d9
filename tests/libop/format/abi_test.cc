// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/format/abi.h"

#include <algorithm>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "libop/format/sample_table.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using op::testing::ErrorOf;
using ::testing::HasSubstr;

constexpr SampleHeader kHeader{
    .cpu_number = 40, .count = 6000, .cpu_mhz = 2400.5, .mtime = 7, .anon_start = 0x7f3a15000000};
constexpr std::uint64_t kKey = 0x1122334455667788;

std::string NativeFile() {
  SampleTable table(kHeader);
  table.Add(kKey, 0x01020304);
  return std::string(AsText(table.bytes()));
}

std::string WithOtherByteOrder(std::string file) {
  const auto swap = [&](std::size_t offset, std::size_t size) {
    std::reverse(file.data() + offset, file.data() + offset + size);
  };
  const SampleFileLayout layout = LayoutOf(kHeader.version, 128);
  for (std::size_t at = 4; at < file.size(); at += 4) {
    const bool is_key = at >= layout.nodes && at < layout.buckets && (at - layout.nodes) % 16 == 0;
    const bool is_wide = is_key || at == 32 || at == 40 || at == 64 || at == 72;
    swap(at, is_wide ? 8 : 4);
    if (is_wide) at += 4;
  }
  return file;
}

void ExpectTheSameSamples(const std::string& foreign, const Abi& abi) {
  EXPECT_FALSE(IsNativeAbi(abi));
  const SampleFile file = ParseSampleFile(AsBytes(ToNativeSampleFile(AsBytes(foreign), abi)));
  EXPECT_EQ(file.header, kHeader);
  ASSERT_EQ(file.nodes.size(), 1U);
  EXPECT_EQ(file.nodes[0].key, kKey);
  EXPECT_EQ(file.nodes[0].count, 0x01020304U);
}

TEST(Abi, ConvertsTheOtherByteOrderAndKeepsWholeAddresses) {
  Abi abi = ParseAbi(FormatAbi(kHeader.version));
  EXPECT_TRUE(IsNativeAbi(abi));
  abi["little_endian"] ^= 1;
  ExpectTheSameSamples(WithOtherByteOrder(NativeFile()), abi);
}

TEST(Abi, ConvertsAHeaderWithoutPadding) {
  Abi abi = ParseAbi(FormatAbi(kHeader.version));
  for (auto& [name, value] : abi) {
    if (name.starts_with("offsetof_header_") && value > 28) value -= 4;
  }
  abi["sizeof_struct_opd_header"] = 80;
  ExpectTheSameSamples(NativeFile().erase(84, 4).erase(28, 4), abi);
}

TEST(Abi, RefusesAFileThatItDoesNotDescribe) {
  const Abi native = ParseAbi(FormatAbi(kHeader.version));
  const auto error = [](const std::string& file, const Abi& abi) {
    return ErrorOf([&] { ToNativeSampleFile(AsBytes(file), abi); });
  };
  EXPECT_THAT(error(WithOtherByteOrder(NativeFile()), native), HasSubstr("its version reads as"));
  EXPECT_THAT(error(NativeFile().substr(0, 500), native), HasSubstr("cut off"));
  Abi absurd = native;
  absurd["sizeof_u32"] = 4000;
  EXPECT_THAT(error(NativeFile(), absurd), HasSubstr("a size of 4000"));
  EXPECT_THAT(ErrorOf([] { ParseAbi("little_endian 1\nsizeof_u8\n"); }), HasSubstr("line 2"));
}

}  // namespace
}  // namespace op
