// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <sys/stat.h>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "oprofiled/resolve/backends.h"
#include "oprofiled/resolve/resolver.h"
#include "oprofiled/store/session_writer.h"
#include "tests/support/scratch.h"

namespace op {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using namespace std::string_literals;

TEST(Backends, AreKnownByTheNamesThatTheKernelGivesThem) {
  for (const char* name : {"vif12.0-q0-guest-rx", "vif12.1-q3-deal", "napi/vif12.0-81", "12.xvda-0",
                           "blkback.12.hda", "vhost-12", "kvm-pit/12"}) {
    EXPECT_EQ(GuestOfKernelThread(name), 12u) << name;
  }
  for (const char* name : {"vif12", "kworker/1:2", "vhost-", "napi/eth0-81", "0.xvda-0", ""}) {
    EXPECT_EQ(GuestOfKernelThread(name), std::nullopt) << name;
  }
}

class Tasks : public ::testing::Test {
 protected:
  void InKernel(std::uint32_t pid, std::uint32_t weight) {
    sink_.OnSample({.weight = weight, .mode = Mode::kKernel, .pid = pid});
  }
  void Exec(std::uint32_t pid, std::string_view command) {
    sink_.OnExec(pid);
    sink_.OnCommand(pid, command);
    sink_.OnMapping(pid, {0x1000, 0x2000, 0, "/gone/program", "aa"});
  }
  void SetUp() override { sink_.BeginDrain("perf"); }
  void Write() {
    SessionWriter writer(Directory::Open(dir_.path(), Directory::Missing::kFail),
                         {{.file_version = "0.9.9", .events = {{{"TIMER"}}}}, {{}}}, ignore_);
    Batch batch = sink_.TakeBatch();
    ASSERT_FALSE(writer.Write(batch));
  }
  // Without the layer and the event.
  static std::vector<std::string> TasksIn(const fs::path& file) {
    std::vector<std::string> lines;
    for (const auto& [key, samples] : ParseTasks(ReadFile(file))) {
      lines.push_back(fmt::format("{} {} {}>{} {}", key.domain.Label(), key.task.pid,
                                  key.task.command, key.serves ? key.serves->Label() : "",
                                  samples));
    }
    return lines;
  }

  testing::ScratchDir dir_;
  SessionPaths session_ = SessionDirPaths{dir_.path()}.current();
  Notify ignore_ = [](const std::string&) {};
  std::map<std::uint32_t, std::string> commands_, command_lines_;
  Batch batch_;
  Resolver sink_{
      {.event_modes = {{}}},
      KernelMap({.no_vmlinux = true}, "/", ignore_),
      XenMap(),
      GuestMap({}, ignore_),
      ProcessTable({[](std::uint32_t) { return true; }, [](std::uint32_t) { return std::nullopt; },
                    [this](std::uint32_t pid) { return commands_[pid]; },
                    [this](std::uint32_t pid) { return command_lines_[pid]; }}),
      batch_};
};

TEST_F(Tasks, HaveTheCommandOfTheMoment) {
  commands_[9] = "kswapd0";
  Exec(5, "sh");
  sink_.OnFork(5, 6);
  InKernel(6, 1);
  Exec(6, "sort");
  InKernel(6, 2);
  InKernel(9, 4);
  InKernel(kUnknownTask, 8);
  Write();
  InKernel(6, 16);
  Write();
  EXPECT_THAT(TasksIn(session_.host_tasks()),
              ElementsAre("host -1 > 8", "host 6 sh> 1", "host 6 sort> 18", "host 9 kswapd0> 4"));
}

TEST_F(Tasks, AreDatedByTheirSamplesAndNotByTheFlush) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  const auto next_second = now + 1s - std::chrono::system_clock::now().time_since_epoch() % 1s;
  for (const auto time : {next_second + 200ms, next_second + 700ms, next_second + 3500ms}) {
    sink_.OnSample({.mode = Mode::kKernel, .pid = 9, .time = time});
  }
  sink_.OnGuest({3, "web", "uuid"});
  sink_.OnSample(
      {.weight = 20, .domain = DomainId::Guest(3), .time = next_second + 2500ms, .span = 2s});
  Write();

  const std::vector<TimelineEntry> entries = ParseTimeline(ReadFile(session_.timeline()));
  std::vector<std::string> lines;
  lines.reserve(entries.size());
  for (const TimelineEntry& entry : entries)
    lines.push_back(fmt::format("+{} {} {}", entry.time - entries[0].time, entry.domain.Label(),
                                entry.samples));
  EXPECT_THAT(lines, ElementsAre("+0 host 2", "+0 domain3 5", "+1 domain3 10", "+2 domain3 5",
                                 "+3 host 1"));
}

TEST_F(Tasks, OfGuestsAreNotAppendedToAFileThatOthersCanRead) {
  const Directory meta = Directory::Open(dir_.path(), Directory::Missing::kFail);
  TaskJournal journal(meta, "tasks", TaskJournal::Readers::kOperators, ignore_);
  journal.Add({.domain = DomainId::Guest(3), .task = {.command = "first"}, .event = "TIMER.0.0"},
              1);
  journal.Write();
  meta.ReplaceFile("tasks", kTasksHeading, 0644);
  const UniqueFd spy = meta.OpenFile("tasks", O_RDONLY);
  journal.Add({.domain = DomainId::Guest(3), .task = {.command = "payroll"}, .event = "TIMER.0.0"},
              1);
  EXPECT_THROW(journal.Write(), Error);
  journal.Write();
  EXPECT_EQ(ReadAll(spy.get(), "tasks"), kTasksHeading);
  EXPECT_THAT(TasksIn(dir_.path() / "tasks"), ElementsAre("domain3 -1 payroll> 1"));
}

TEST_F(Tasks, OfGuestsAreKeptFromOtherUsers) {
  sink_.OnGuest({3, "web", "uuid"});
  sink_.OnSample({.weight = 3, .domain = DomainId::Guest(3), .pid = 44, .command = "nginx"});
  sink_.OnSample({.domain = DomainId::Guest(3)});
  Write();
  EXPECT_THAT(TasksIn(session_.guest_tasks()),
              ElementsAre("domain3 -1 > 1", "domain3 44 nginx> 3"));
  struct stat status {};
  ASSERT_EQ(::stat(session_.guest_tasks().c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0027, 0u);
}

TEST_F(Tasks, OfTheHostAreChargedToTheGuestThatTheyServe) {
  sink_.OnGuest({3, "web", "a", "hvm"});
  sink_.OnGuest({70, "vm", "b", "kvm"});
  commands_ = {{10, "vif3.0-q0-guest"}, {11, "4.xvda-0"}, {12, "vhost-70"}, {3, "rcu_gp"}};
  command_lines_ = {{20, "qemu\0-xen-domid\0003\0"s}, {21, "qemu\0-xen-domid\0009\0"s}};
  Exec(20, "xen-qemu-system");
  for (const std::uint32_t pid : {21u, 70u}) Exec(pid, "qemu-system-x86");
  Exec(22, "vif3.0-impostor");
  std::uint32_t weight = 1;
  for (const std::uint32_t pid : {10u, 11u, 12u, 20u, 70u, 3u, 21u, 22u})
    InKernel(pid, weight *= 2);
  Write();
  const auto entry = [](const char* domain, std::uint64_t samples) {
    return AllOf(Field(&TimelineEntry::domain, DomainId::Parse(domain).value()),
                 Field(&TimelineEntry::samples, samples));
  };
  EXPECT_THAT(ParseTimeline(ReadFile(session_.backends())),
              ElementsAre(entry("domain3", 2 + 16), entry("domain4@unlisted", 4),
                          entry("domain70", 8 + 32)));
  EXPECT_THAT(ParseTimeline(ReadFile(session_.timeline())), ElementsAre(entry("host", 510)));
}

}  // namespace
}  // namespace op
