// SPDX-License-Identifier: GPL-2.0-or-later
#include "opcontrol/command.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "libop/settings/daemonrc.h"
#include "libop/settings/table.h"
#include "opcontrol/daemon_process.h"
#include "opcontrol/status.h"
#include "oprofiled/daemon/options.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Words = std::vector<std::string>;

void Ignore(const std::string& /*notice*/) {}

std::vector<const char*> Pointers(const Words& words) {
  std::vector<const char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), &std::string::c_str);
  return pointers;
}

Command CommandOf(Words words) {
  words.insert(words.begin(), "opcontrol");
  return ParseCommand(static_cast<int>(words.size()), Pointers(words).data(), Ignore).value();
}

Settings SettingsAfter(const Words& words) {
  Settings settings;
  for (const auto& change : CommandOf(words).changes) change(settings);
  return settings;
}

// A value for its option that is not the default.
std::string OtherValueFor(const Setting& row) {
  for (const char* const value : {"7", "7m", "1.4", "poll", "fp"}) {
    if (testing::ErrorOf([&] { row.ParseOption(value); }) == "no error") return value;
  }
  throw Error(std::string("this test knows no value for --") + row.option);
}

TEST(Opcontrol, TakesEachRowOfTheTableToDaemonrcTheStatusAndTheDaemon) {
  Settings scratch;
  for (const Setting& row : SettingsTable(scratch)) {
    if (row.option == nullptr) continue;
    SCOPED_TRACE(row.option);
    const Settings settings =
        SettingsAfter({"--session-dir=/s", fmt::format("--{}={}", row.option, OtherValueFor(row))});
    EXPECT_EQ(ParseDaemonrc(FormatDaemonrc(settings), "daemonrc"), settings);
    if (row.status_title != nullptr) {
      EXPECT_THAT(StatusLines(settings, std::nullopt),
                  Contains(fmt::format("{}: {}", row.status_title, row.Format())));
    }
    const Words arguments = DaemonArguments(settings, {}, {});
    const Tuning received =
        ParseDaemonOptions(static_cast<int>(arguments.size()), Pointers(arguments).data(),
                           {.cpu_type = "timer"}, Ignore)
            .value()
            .recording;
    EXPECT_EQ(received, Tuning{settings});
    EXPECT_EQ(received == Tuning(), row.taker == Setting::Taker::kOpcontrol);
  }
}

TEST(Opcontrol, HasWordsThatBringBackTheDefaults) {
  EXPECT_EQ(SettingsAfter({"--rotate=5m", "--keep=1d", "--cgroup=a"}).retention,
            (Retention{300, 86400}));
  EXPECT_EQ(SettingsAfter({"--rotate=5m", "--keep=1d", "--cgroup=a", "--rotate=none", "--keep=all",
                           "--cgroup=all"}),
            Settings());
}

TEST(Opcontrol, RefusesABadCommandBeforeItDoesAnything) {
  const auto refusal = [](const Words& words) {
    return testing::ErrorOf([&] { CommandOf(words); });
  };
  EXPECT_THAT(refusal({"--timer-hz=0"}), HasSubstr("from 1 to 100000"));
  EXPECT_THAT(refusal({"--cgroup=$(reboot)"}), HasSubstr("is not valid argument"));
  EXPECT_THAT(refusal({"--start", "--stop"}), HasSubstr("not valid with other options"));
  EXPECT_THAT(refusal({"--dump", "--no-vmlinux"}), HasSubstr("cannot be combined"));
  EXPECT_THAT(refusal({"--passive-domains=3"}), HasSubstr("can only be used with"));
}

TEST(Opcontrol, GivesTheDaemonOProfilesArgumentsFirst) {
  const Words words = {"--start",       "--session-dir=/s", "--no-vmlinux", "--separate=kernel",
                       "--timer-hz=50", "--callgraph=4",    "--domains=web"};
  EXPECT_THAT(
      DaemonArguments(SettingsAfter(words), {}, CommandOf(words)),
      ElementsAre("oprofiled", "--session-dir=/s", "--separate-lib=1", "--separate-kernel=1",
                  "--separate-thread=0", "--separate-cpu=0", "--events=", "--no-vmlinux",
                  "--callgraph=4", "--timer-hz=50", "--passive-domains=web"));
}

}  // namespace

}  // namespace op
