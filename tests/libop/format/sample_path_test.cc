// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/format/sample_path.h"

#include <gmock/gmock.h>

#include "tests/support/scratch.h"

namespace op {
namespace {

TEST(SamplePath, NamesACallIntoAnAnonymousRegion) {
  const SamplePath path{.application = ImageName::Of("/bin/node"),
                        .image = ImageName::Of("ext4"),
                        .callee = ImageName{ImageName::Kind::kAnonymous, "[vdso]", 7, 0x10, 0x2f},
                        .event = "LLC_MISSES",
                        .count = 6000,
                        .unit_mask = 0x41,
                        .tgid = 7,
                        .tid = 8};
  const std::string text =
      "{root}/bin/node/{dep}/{kern}/ext4/{cg}/{anon:[vdso]}/7.0x10.0x2f/LLC_MISSES.6000.65.7.8.all";
  EXPECT_EQ(FormatSamplePath(path), text);
  EXPECT_EQ(ParseSamplePath(text), path);
}

TEST(SamplePath, ReadsALabelThatHoldsSlashes) {
  EXPECT_EQ(
      ParseSamplePath("{root}/a/{dep}/{anon:/dev/zero}/1.0x1.0x2/TIMER.0.0.all.all.all").image.name,
      "/dev/zero");
}

TEST(SamplePath, RefusesStrayFiles) {
  for (const char* stray :
       {"{root}/a/{dep}/{root}/a/core", "{root}/a/TIMER.0.0.all.all.all",
        "{root}/a/{dep}/TIMER.0.0.all.all.all", "{root}/a/{dep}/{root}/a/TIMER.x.0.all.all.all",
        "{root}/../a/{dep}/{root}/a/TIMER.0.0.all.all.all"}) {
    EXPECT_NE(testing::ErrorOf([&] { ParseSamplePath(stray); }), "no error") << stray;
  }
}

TEST(SamplePath, DefusesCraftedImageNames) {
  EXPECT_EQ(SafeImageName("/usr/lib/lib stdc++.so.6"), "/usr/lib/lib stdc++.so.6");
  EXPECT_EQ(SafeImageName("/memfd:../../etc/{dep}/\n"), "/memfd:../_./etc/_dep}/?");
  EXPECT_EQ(SafeImageName("../x"), "_._x");
  EXPECT_EQ(SafeImageName("/"), "/_");
  EXPECT_LT(SafeImageName("/" + std::string(5000, 'x')).size(), 255u);
}

}  // namespace
}  // namespace op
