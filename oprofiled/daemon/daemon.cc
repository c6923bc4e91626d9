// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/daemon/daemon.h"

#include <sys/signalfd.h>

#include <cerrno>
#include <csignal>

#include "libop/base/priority.h"
#include "libop/session/housekeeping.h"
#include "oprofiled/daemon/detach.h"

namespace op {
namespace {

using Verb = Request::Verb;

constexpr std::chrono::minutes kStatisticsInterval(10);

Notify WriteTo(DaemonLog& log) {
  return [&log](const std::string& line) { log.Line(line); };
}

}  // namespace

Daemon::Daemon(const DaemonOptions& options, const Machine& machine, const SystemPaths& paths,
               DaemonLog& log)
    : log_(log),
      verbose_(options.verbose),
      signals_(TakeOverSignals()),
      run_dir_(Directory::Open(paths.run_dir(), Directory::Missing::kCreate)),
      only_daemon_(FileLock::Require(
          run_dir_, kDaemonLock,
          Error("oprofiled is already running", "end it with opcontrol --shutdown"))),
      recorder_(options.recording, machine, OpenOwnSources(options.recording), WriteTo(log)),
      legacy_files_(recorder_.store().session_dir(), paths, options.recording, machine),
      servers_(run_dir_),
      rotation_(options.recording.retention, WriteTo(log)),
      next_statistics_(Clock::now() + kStatisticsInterval) {
  if (options.recording.invitation) {
    active_.emplace(LoadXenStore(), *options.recording.invitation, own_rings_,
                    [this](bool dom0_samples) { FollowDom0(dom0_samples); });
  }
  log_.Open(recorder_.store().session_dir());
  rotation_.SaveEarlierSamples(recorder_);
}

Sources Daemon::OpenOwnSources(const Recording& recording) {
  RaisePriority();
  Sources sources = OpenSources(recording, WriteTo(log_));
  for (const auto& source : sources) {
    if (auto* const rings = dynamic_cast<OwnRings*>(source.get())) own_rings_ = rings;
  }
  return sources;
}

void Daemon::FollowDom0(bool dom0_samples) {
  if (!is_started_) return;
  if (dom0_samples) return recorder_.Start();
  for (const std::string& warning : recorder_.Stop()) log_.Line(warning);
  AfterFlush();
}

std::vector<std::string> Daemon::Stop() {
  is_started_ = false;
  std::vector<std::string> warnings = recorder_.Stop();
  if (ending_ && active_) active_->Leave();
  return warnings;
}

void Daemon::Run() {
  const ControlServer::Handler handle = [this](const Request& request) { return Handle(request); };
  while (!ending_) {
    const bool is_wanted = servers_.Wait(
        recorder_.TimeToNextStep(), recorder_.descriptor(),
        {signals_.get(), legacy_files_.descriptor(), active_ ? active_->descriptor() : -1});
    Step();
    if (active_) active_->Serve();
    if (!is_wanted) continue;
    servers_.for_root.Serve(handle);
    servers_.for_everyone.Serve(handle);
    const LegacyFiles::Orders orders = legacy_files_.TakeOrders();
    if (orders.enable) Handle({*orders.enable ? Verb::kStart : Verb::kStop});
    if (orders.dump) Handle({Verb::kDump});
    HandleSignals();
  }
  if (recorder_.is_sampling()) Handle({Verb::kStop});
  log_.Statistics(recorder_.store().ledger());
  log_.Milestone("stopped");
}

// A source that fails ends the sampling, but neither the daemon nor what it has gathered.
void Daemon::Step() {
  try {
    if (recorder_.is_sampling()) rotation_.Step(recorder_, std::time(nullptr));
    if (recorder_.Step()) AfterFlush();
  } catch (const Error& error) {
    failure_ = "Sampling has stopped: " + error.Describe();
    log_.Line(failure_);
    Handle({Verb::kStop});
  }
}

void Daemon::HandleSignals() {
  for (signalfd_siginfo info{}; ::read(signals_.get(), &info, sizeof info) == sizeof info;) {
    switch (info.ssi_signo) {
      case SIGUSR1:
        Handle({Verb::kStart});
        break;
      case SIGUSR2:
        Handle({Verb::kStop});
        break;
      case SIGALRM:
        log_.Statistics(recorder_.store().ledger());
        break;
      case SIGHUP:
        // No sample file is held open, and a flush notices if the session has been moved.
        Handle({Verb::kDump});
        ReopenLog();
        break;
      default:
        Handle({Verb::kShutdown});
    }
  }
}

Reply Daemon::Handle(const Request& request) {
  Reply reply{.pid = ::getpid(),
              .was_sampling = is_started_,
              .session_dir = recorder_.store().session_dir().path().string()};
  try {
    Perform(request, reply);
  } catch (const Error& error) {
    reply.failure = error;
  }
  if (reply.was_sampling != is_started_) legacy_files_.ShowSampling(!reply.was_sampling);
  if (request.verb != Verb::kStatus && request.verb != Verb::kStart) AfterFlush();
  for (const std::string& notice : reply.notices) log_.Line(notice);
  return reply;
}

void Daemon::Perform(const Request& request, Reply& reply) {
  switch (request.verb) {
    case Verb::kStatus:
      reply.sources = recorder_.SourceNames();
      reply.details = recorder_.Status();
      if (active_) reply.details.push_back(active_->Status());
      if (!failure_.empty()) reply.details.push_back(failure_);
      break;
    case Verb::kDump:
      reply.failure = recorder_.Flush();
      break;
    case Verb::kStart:
      if (!active_ || active_->dom0_samples()) recorder_.Start();
      is_started_ = true;
      failure_.clear();
      break;
    case Verb::kShutdown:
      ending_ = true;
      [[fallthrough]];
    case Verb::kStop:
      reply.notices = Stop();
      break;
    case Verb::kChange:
      throw Error("only the history changes its settings while it runs");
    case Verb::kReset:
      recorder_.Reset();
      break;
    case Verb::kSave:
      if (!recorder_.Save(request.argument)) {
        reply.notices.push_back(NothingToSave(recorder_.store().session_dir().path()));
      }
      break;
  }
}

void Daemon::ReopenLog() {
  try {
    log_.Open(recorder_.store().session_dir());
  } catch (const Error& error) {
    log_.Line(error.Describe());
  }
}

void Daemon::AfterFlush() {
  if (!recorder_.store().session_dir().Has(SessionDirPaths{}.log().string())) ReopenLog();
  log_.CatchUp();
  legacy_files_.ShowStats(recorder_.stats());
  legacy_files_.ShowFlushed();
  if (verbose_ ? recorder_.is_sampling() : Clock::now() >= next_statistics_) {
    next_statistics_ = Clock::now() + kStatisticsInterval;
    log_.Statistics(recorder_.store().ledger());
  }
}

}  // namespace op
