// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/resolve/processes.h"

#include <set>

#include <gmock/gmock.h>

#include "oprofiled/source/proc_maps.h"

namespace op {
namespace {

class Processes : public ::testing::Test {
 protected:
  std::string NameAt(std::uint32_t pid, std::uint64_t address) {
    const Process* const process = table_.Find(pid);
    const Region* const region = process != nullptr ? process->space.Find(address) : nullptr;
    return region != nullptr ? region->code.name : "nothing";
  }

  std::set<std::uint32_t> alive_;
  std::optional<RunningProcess> in_proc_;
  ProcessTable table_{{[this](std::uint32_t pid) { return alive_.contains(pid); },
                       [this](std::uint32_t /*pid*/) { return in_proc_; }}};
};

TEST_F(Processes, AMappingSplitsWhatItCovers) {
  table_.OnMapping(7, {0x1000, 0x9000, 0, "/old"});
  table_.OnMapping(7, {0xa000, 0xb000, 0, "/covered"});
  table_.OnMapping(7, {0x3000, 0x4000, 0, "/middle"});
  table_.OnMapping(7, {0x8000, 0xc000, 0, "/end"});
  for (const auto& [address, name] : std::map<std::uint64_t, std::string>{{0xfff, "nothing"},
                                                                          {0x2fff, "/old"},
                                                                          {0x3000, "/middle"},
                                                                          {0x4000, "/old"},
                                                                          {0x8000, "/end"},
                                                                          {0xa000, "/end"},
                                                                          {0xc000, "nothing"}}) {
    EXPECT_EQ(NameAt(7, address), name) << address;
  }
}

TEST_F(Processes, AChildInheritsAndThenGoesItsOwnWay) {
  table_.OnExec(7);
  table_.OnMapping(7, {0x5000, 0x6000, 0, "[stack]"});
  table_.OnMapping(7, {0x1000, 0x2000, 0, "/bin/sh"});
  table_.OnFork(7, 8);
  table_.OnMapping(8, {0x1000, 0x2000, 0, "/plugin"});
  EXPECT_EQ(NameAt(7, 0x1000), "/bin/sh");
  EXPECT_EQ(NameAt(8, 0x1000), "/plugin");
  EXPECT_EQ(table_.Find(8)->executable->code.name, "/bin/sh");
  table_.OnExec(8);
  EXPECT_EQ(NameAt(8, 0x5000), "nothing");
}

TEST_F(Processes, AreForgottenOneDrainAfterTheirLastThread) {
  table_.OnMapping(7, {0x1000, 0x2000, 0, "/a"});
  table_.OnThreadExit(7);
  alive_ = {7};
  for (int sweep = 0; sweep < 3; ++sweep) table_.Sweep();
  alive_.clear();
  table_.Sweep();
  EXPECT_EQ(NameAt(7, 0x1000), "/a");
  table_.Sweep();
  EXPECT_EQ(table_.size(), 0u);
}

TEST_F(Processes, AReusedPidIsNotSweptAwayWithItsPredecessor) {
  table_.OnMapping(1, {0x1000, 0x2000, 0, "/init"});
  table_.OnMapping(7, {0x1000, 0x2000, 0, "/a"});
  table_.OnThreadExit(7);
  table_.Sweep();
  table_.OnFork(1, 7);
  table_.Sweep();
  EXPECT_EQ(NameAt(7, 0x1000), "/init");
}

TEST_F(Processes, ProcIsNotBelievedOnceTheProcessRunsAnotherProgram) {
  table_.OnProcesses({{7, "/a", {{0x1000, 0x2000, 0, "/a"}}}});
  in_proc_ = {7, "/b", {{0x1000, 0x9000, 0, "/b"}}};
  table_.Reread(7, 0x5000);
  EXPECT_EQ(NameAt(7, 0x5000), "nothing");
  EXPECT_EQ(NameAt(7, 0x1000), "/a");
}

TEST(ProcMaps, GivesTheExecutableRegionsWithTheirWholeNames) {
  EXPECT_THAT(ParseProcMaps("1000-2000 r--p 00000000 08:01 5   /bin/a\n"
                            "2000-3000 r-xp 00001000 08:01 5   /opt/my app/a (deleted)\n"
                            "7000-8000 rwxp 00000000 00:00 0 \n"),
              ::testing::ElementsAre(
                  MappedCode{0x2000, 0x3000, 0x1000, "/opt/my app/a (deleted)", "", 5, "08:01"},
                  MappedCode{0x7000, 0x8000, 0, "", "", 0, "00:00"}));
}

}  // namespace
}  // namespace op
