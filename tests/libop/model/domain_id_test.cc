// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/model/domain_id.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace op {
namespace {

TEST(DomainId, ReadsWhatItSpells) {
  for (const DomainId id :
       {DomainId::Guest(3), DomainId::Guest(4000000, 2), DomainId::Unlisted(3)}) {
    EXPECT_EQ(DomainId::Parse(id.Label()), id);
    const std::string row = id.RowName("xen-unknown");
    EXPECT_THAT(DomainId::ParseRowName(row),
                ::testing::Optional(::testing::Pair(id, "xen-unknown")));
  }
}

TEST(DomainId, SpellsAsXenoprofDid) {
  EXPECT_EQ(kHost.Label(), "host");
  EXPECT_EQ(DomainId::Guest(3).RowName("apps"), "domain3-apps");
  EXPECT_EQ(DomainId::Guest(3, 2).RowName("apps"), "domain3-apps@2");
  for (const char* label : {"", "domain", "domain3@", "domain3@0", "domain3/..", "dom3", "Host"})
    EXPECT_EQ(DomainId::Parse(label), std::nullopt) << label;
}

}  // namespace

}  // namespace op
