// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/daemon/history_daemon.h"

#include <malloc.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "libop/base/priority.h"
#include "libop/base/text.h"
#include "oprofiled/daemon/detach.h"
#include "oprofiled/record/plan.h"

namespace op {
namespace {

// The usual buffers are for fifty times this rate, and would be most of the recorder's memory.
void ChooseSmallBuffers(Recording& recording) {
  constexpr std::uint32_t kSecondsBuffered = 3, kLowRate = 100;
  const auto is_timer = [](const SourcePlan::Entry& entry) {
    return entry.event.kind == Event::Kind::kTimer;
  };
  if (recording.buffers == BufferSizes() && recording.rates.timer_hz <= kLowRate &&
      std::ranges::all_of(recording.plan.events, is_timer)) {
    recording.buffers.per_cpu = kSecondsBuffered * recording.rates.timer_hz;
  }
}

std::string DescribeSampling(const Recording& recording) {
  std::vector<std::string> events;
  for (const SourcePlan::Entry& entry : recording.plan.events) {
    const Event& event = entry.event;
    events.push_back(event.kind == Event::Kind::kTimer
                         ? fmt::format("{} at {} Hz", event.name, recording.rates.timer_hz)
                         : fmt::format("{}:{}", event.name, event.count));
  }
  return fmt::format("History samples: {}, with up to {} callers", Join(events, ", "),
                     recording.callgraph_depth);
}

}  // namespace

HistoryDaemon::HistoryDaemon(std::vector<std::string> arguments, Machine machine,
                             const SystemPaths& paths, DaemonLog& log)
    : arguments_(std::move(arguments)),
      machine_(std::move(machine)),
      log_(log),
      signals_(TakeOverSignals()),
      run_dir_(Directory::Open(paths.history_run_dir(), Directory::Missing::kCreate)),
      only_one_(FileLock::Require(
          run_dir_, kDaemonLock,
          Error("a history is being recorded already", "end it with opcontrol --history=off"))),
      servers_(run_dir_) {
  Begin(arguments_, [this](const std::string& line) { log_.Line(line); });
  run_dir_.ReplaceFile(kPidFile, fmt::format("{}\n", ::getpid()));
}

HistoryDaemon::~HistoryDaemon() {
  if (ending_) ::unlinkat(run_dir_.fd(), kPidFile, 0);
}

// Settings that cannot be met leave the recorder that runs alone, as far as that can be foreseen.
void HistoryDaemon::Begin(const std::vector<std::string>& arguments, const Notify& notify) {
  std::vector<const char*> words(arguments.size());
  std::ranges::transform(arguments, words.begin(), &std::string::c_str);
  std::optional<DaemonOptions> options = ParseDaemonOptions(
      static_cast<int>(words.size()), words.data(), machine_, notify, DaemonKind::kHistory);
  if (!options || options->recording.history.seconds == 0)
    throw Error("no age was given for the history", "start it with opcontrol --history=DURATION");
  // Xen's counters have one user at a time.
  if (WantsXenCounters(machine_, options->request)) End();
  Recording& recording = options->recording;
  recording.plan = PlanSources(machine_, options->request, notify);
  ChooseSmallBuffers(recording);

  End();
  RaisePriority();
  const Notify to_log = [this](const std::string& line) { log_.Line(line); };
  try {
    recorder_.emplace(recording, machine_, OpenSources(recording, to_log), to_log);
    recorder_->Start();
    log_.Open(recorder_->history().folder(), HistoryPaths{}.log());
  } catch (const Error&) {
    recorder_.reset();
    throw;
  }
  log_.Line(sampling_ = DescribeSampling(recording));
}

void HistoryDaemon::End() {
  if (!recorder_) return;
  for (const std::string& warning : recorder_->Stop()) log_.Line(warning);
  recorder_.reset();
}

// In this process, which may be the one that systemd watches.
void HistoryDaemon::Change(const std::string& lines, Reply& reply) {
  const std::vector<std::string_view> words = Split(lines, '\n');
  try {
    Begin({words.begin(), words.end()},
          [&](const std::string& line) { reply.notices.push_back(line); });
    arguments_.assign(words.begin(), words.end());
  } catch (const Error& error) {
    reply.failure = error;
    if (!recorder_) Begin(arguments_, [](const std::string&) {});
  }
}

void HistoryDaemon::Run() {
  const ControlServer::Handler handle = [this](const Request& request) { return Handle(request); };
  try {
    while (!ending_) {
      servers_.Wait(recorder_->TimeToNextStep(), recorder_->descriptor(), {signals_.get()});
      if (recorder_->Step()) {
        log_.CatchUp();
        KeepLogShort();
        ReturnFreeMemory();
      }
      servers_.for_root.Serve(handle);
      if (!ending_) servers_.for_everyone.Serve(handle);
      for (signalfd_siginfo info{}; ::read(signals_.get(), &info, sizeof info) == sizeof info;)
        ending_ |= info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT;
    }
  } catch (const Error&) {
    End();
    throw;
  }
  End();
  log_.Milestone("stopped");
}

// Or the heap would keep what the largest program's symbols once took.
void HistoryDaemon::ReturnFreeMemory() {
#ifdef __GLIBC__
  constexpr unsigned kFlushesBetween = 15;
  if (++flushes_ % kFlushesBetween == 0) ::malloc_trim(0);
#endif
}

void HistoryDaemon::KeepLogShort() {
  constexpr off_t kLongestLog = 64 << 10;
  const Directory& folder = recorder_->history().folder();
  const std::string name = HistoryPaths{}.log().string();
  const std::optional<struct stat> log = folder.StatusOf(name);
  if (log && log->st_size < kLongestLog) return;
  try {
    if (log) folder.Move(name, folder, name + ".old");
    log_.Open(folder, name);
  } catch (const Error&) {
    return;  // recording matters more
  }
}

Reply HistoryDaemon::Handle(const Request& request) {
  Reply reply{.pid = ::getpid(), .was_sampling = true};
  if (!recorder_) return reply;
  switch (request.verb) {
    case Request::Verb::kStatus:
      reply.details = recorder_->history().Status();
      reply.details.push_back(sampling_);
      for (const std::string& line : recorder_->Status())
        reply.details.push_back("History: " + line);
      break;
    case Request::Verb::kDump:
      reply.failure = recorder_->Flush();
      break;
    case Request::Verb::kChange:
      Change(request.argument, reply);
      break;
    case Request::Verb::kShutdown:
      ending_ = true;
      End();
      break;
    default:
      reply.failure = Error("the history cannot do that");
  }
  return reply;
}

}  // namespace op
