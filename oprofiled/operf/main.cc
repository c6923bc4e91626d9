// SPDX-License-Identifier: GPL-2.0-or-later
#include <algorithm>

#include <boost/filesystem/operations.hpp>
#include <fmt/core.h>

#include "libop/base/priority.h"
#include "libop/base/program.h"
#include "libop/base/text.h"
#include "libop/events/catalog.h"
#include "libop/session/housekeeping.h"
#include "libop/settings/table.h"
#include "oprofiled/operf/session.h"
#include "oprofiled/record/plan.h"
#include "oprofiled/record/recorder.h"
#include "oprofiled/store/snapshot_trim.h"
#include "oprofiled/workload/options.h"
#include "oprofiled/workload/workload.h"

namespace op {
namespace {

// The exit statuses of OProfile's operf. A failure to start is 1, as everywhere.
enum Status : int { kCommandFailed = 1, kRecordingFailed = 2, kWritingFailed = 4, kBothFailed = 8 };

// The kernel's usual limit, less the sampled instruction.
constexpr std::uint32_t kCallGraphDepth = 126;

struct Request {
  Workload::Choice workload;
  bool system_wide = false;
  std::vector<std::string> events;
  std::string session_dir = kOperfDir;
  bool append = false;
  bool verbose = false;
  Settings settings{
      {.separate = {.library = true, .kernel = true}, .file_version = FileVersion::k14}};
  std::vector<std::string> domains;
  std::string domain_images;
  std::string xen_image;

  // Guests, Xen and cgroups are no tasks. With them, a command or a pid only says for how long.
  bool is_whole_machine() const {
    return system_wide || !domains.empty() || !settings.cgroup.empty() || asks_for_xen();
  }
  bool asks_for_xen() const {
    return !xen_image.empty() || settings.source == SourceChoice::kXenoprof ||
           settings.source == SourceChoice::kVpmu;
  }
};

void CheckVerbosity(std::string_view list) {
  const std::vector<std::string> known = {"debug", "record", "convert", "misc",
                                          "sfile", "arcs",   "all"};
  for (const std::string& topic : SplitList(list)) {
    if (std::ranges::count(known, topic) != 0) continue;
    throw Error(fmt::format("Verbosity argument {} is not valid", topic),
                "choose from " + Join(known, ", "));
  }
}

std::vector<Option> Options(Request& request) {
  Settings& settings = request.settings;
  std::vector<Option> options = {
      {"system-wide", 's', nullptr, "profile all that runs, until interrupted or the command ends",
       SetFlag(request.system_wide)},
      {"pid", 'p', "PIDS", "profile running processes, likewise",
       AddTasks(request.workload.processes)},
      {"events", 'e', "EVENTS", "a comma list of NAME[:COUNT[:MASK[:KERNEL[:USER]]]]",
       AddEvents(request.events)},
      {"vmlinux", 'k', "FILE", "the kernel's image, for more than its symbols",
       SetText(settings.vmlinux)},
      {"callgraph", 'g', nullptr, "record each sample's callers",
       [&](std::string_view) { settings.callgraph_depth = kCallGraphDepth; }},
      {"append", 'a', nullptr, "add to the current session instead of starting one",
       SetFlag(request.append)},
      {"separate-cpu", 'c', nullptr, "count each CPU apart", SetFlag(settings.separate.cpu)},
      {"separate-thread", 't', nullptr, "count each thread apart",
       SetFlag(settings.separate.thread)},
      {"lazy-conversion", 'l', nullptr, "has no effect: there is no conversion to put off",
       [](std::string_view) {}},
      {"session-dir", 'd', "DIR", "record there instead of in ./oprofile_data",
       SetText(request.session_dir)},
      {"domains", '\0', "LIST", "profile these guests with their host: ids, names or all",
       AddDomains(request.domains)},
      {"domain-images", '\0', "LIST", "their kernels' symbols: FILE or GUEST=FILE",
       SetText(request.domain_images)},
      {"xen", '\0', "FILE", "profile Xen too, given its image with symbols",
       SetText(request.xen_image)},
      {"verbose", 'V', "TOPICS", "say how each event is programmed, and count the samples",
       [&](std::string_view topics) {
         CheckVerbosity(topics);
         request.verbose = true;
       }},
  };
  std::ranges::move(OptionsOf(Setting::Taker::kOperf, settings), std::back_inserter(options));
  return options;
}

// In dom0 only the timer tells processes apart, so Xen's counters are for those who ask.
const std::string& CpuTypeFor(const Request& request, const Machine& machine) {
  const bool may_use_xen = !request.events.empty() || request.asks_for_xen();
  return request.is_whole_machine() && may_use_xen ? machine.system_cpu_type() : machine.cpu_type;
}

SourcePlan Plan(const Request& request, const Machine& machine) {
  const EventCatalog catalog = EventCatalog::ForCpuType(CpuTypeFor(request, machine));
  std::vector<EventSpec> specs = ParseEventSpecs(request.events);
  if (specs.empty()) {
    const bool copies_stacks = request.settings.callgraph_depth != 0 && machine.has_pmu &&
                               !machine.is_dom0 &&
                               request.settings.unwinding != Unwinding::kFramePointers;
    specs.push_back(ParseEventSpec(copies_stacks ? catalog.DefaultEventSpec(true) : "default"));
  }
  SourceRequest wanted{
      .events = catalog.ResolveParsed(
          specs,
          {.callgraph_depth = request.settings.callgraph_depth, .take_turns = !machine.is_dom0},
          PrintNotice),
      .wants_xen = !request.xen_image.empty(),
      .wants_guests = !request.domains.empty(),
      .source = request.settings.source,
      .timer_hz = request.settings.rates.timer_hz};
  if (request.settings.callgraph_depth != 0) wanted.unwinding = request.settings.unwinding;
  // A command may use a single CPU, so the counts that the user gives it stand.
  if (request.is_whole_machine() || (request.events.empty() && machine.has_pmu))
    wanted.cpus = machine.cpus;
  SourcePlan plan;
  if (request.is_whole_machine()) {
    plan = PlanSources(machine, wanted, [](const std::string&) {});  // its notices come later
  } else {
    LimitToWhatIsAllowed(wanted.events, PrintNotice);
    wanted.xen.obstacle = WhyNoCounters(machine);
    plan = ChooseSources(machine, wanted);
  }
  if (request.events.empty() && wanted.events.front().kind == Event::Kind::kTimer) {
    plan.notices.push_back(fmt::format("Using the timer: {}.", WhyNoCounters(machine)));
  }
  for (const SourcePlan::Entry& entry : plan.events) {
    if (request.verbose) plan.notices.push_back(DescribeEncoding(entry.event));
  }
  return plan;
}

Recording Prepare(const Request& request, const Machine& machine) {
  const Workload::Choice& workload = request.workload;
  // Beside any other subject, a command only says for how long.
  if ((!workload.processes.empty() && request.system_wide) ||
      (workload.command.empty() && workload.processes.empty() && !request.system_wide &&
       request.domains.empty() && request.settings.cgroup.empty())) {
    throw Error("there must be one thing to profile",
                "give a command, --pid, --system-wide, --cgroup or --domains");
  }
  Recording recording{request.settings};
  recording.kernel.vmlinux = request.settings.vmlinux;
  recording.xen_image = request.xen_image;
  recording.guests = ParseGuestList(Join(request.domains, ","), request.domain_images);
  recording.session_dir = AbsolutePath(request.session_dir);
  boost::system::error_code ignored;
  if (request.session_dir.empty() ||
      !fs::is_directory(recording.session_dir.parent_path(), ignored)) {
    throw Error(fmt::format("\"{}\" cannot be a session directory", request.session_dir),
                "create the folder above it, or choose another --session-dir");
  }
  recording.plan = Plan(request, machine);
  for (std::string* image : {&recording.kernel.vmlinux, &recording.xen_image}) {
    if (!image->empty()) *image = AbsolutePath(*image).string();
  }
  // Reading the kernel's symbols takes time, and most users may not.
  recording.kernel.no_vmlinux =
      recording.kernel.vmlinux.empty() &&
      std::ranges::none_of(recording.plan.events,
                           [](const SourcePlan::Entry& entry) { return entry.event.kernel; });
  return recording;
}

// Returns false if the recording broke off.
bool RecordUntilOver(Recorder& recorder, Workload& workload) {
  try {
    while (!workload.WaitUntil(std::chrono::steady_clock::now() + recorder.TimeToNextStep(),
                               {recorder.descriptor()})) {
      recorder.Step();
    }
    return true;
  } catch (const Error& error) {
    PrintNotice("operf error: " + error.Describe());
    return false;
  }
}

// Returns false if samples could not be written.
bool Conclude(Recorder& recorder, const Ledger& before, std::time_t started, bool verbose) {
  for (const std::string& warning : recorder.Stop()) PrintNotice(warning);
  bool is_written = !recorder.Flush();
  const Ledger::Account run = AccountOfRun(before, recorder.store().ledger());
  try {
    WriteStatistics(recorder.store().session_dir(), started, run);
  } catch (const Error& error) {
    PrintNotice("operf error: " + error.Describe());
    is_written = false;
  }
  try {
    const Directory& session_dir = recorder.store().session_dir();
    TrimSnapshots(session_dir.Subdirectory(SessionDirPaths{}.current().root.string(),
                                           Directory::Missing::kFail));
    SweepSymbols(session_dir);
  } catch (const Error& error) {
    if (verbose) PrintNotice("The symbols are kept whole: " + error.Describe());
  }
  if (const std::uint64_t lost = Total(run.lost).samples; lost != 0) {
    PrintNotice(fmt::format(
        "WARNING: Lost samples detected! {} of {} were lost: see samples/operf.log in {}.", lost,
        run.received.samples, recorder.store().session_dir().path().string()));
  } else if (run.received.samples == 0) {
    PrintNotice("No samples were taken. Profile a longer run, or lower the event's count.");
  }
  if (verbose) PrintNotice(fmt::format("{} samples were stored.", run.stored.samples));
  return is_written;
}

int Profile(const Request& request) {
  const Machine machine = ProbeMachine();
  Recording recording = Prepare(request, machine);
  Workload workload(request.workload);
  if (!request.is_whole_machine()) recording.target = workload.target();
  RaisePriority();
  Sources sources = OpenSources(recording, PrintNotice);

  std::optional<SessionRotation> rotation;
  if (!request.append) rotation.emplace(recording.session_dir, PrintNotice);
  Recorder recorder(recording, machine, std::move(sources), PrintNotice);
  const Ledger before = recorder.store().ledger();
  const std::time_t started = std::time(nullptr);
  for (const std::string& notice : recording.plan.notices) PrintNotice(notice);
  recorder.Start();
  PrintNotice("operf: Profiler started");
  workload.Release();
  if (rotation) rotation->Commit();
  if (workload.program().empty()) AnnounceHowToStop("operf", "profiling");

  const bool is_recorded = RecordUntilOver(recorder, workload);
  const bool is_written = Conclude(recorder, before, started, request.verbose);
  const std::optional<std::string> failure = workload.Finish();
  if (failure) PrintNotice("profiled app " + *failure);
  if (!is_recorded || !is_written) {
    PrintNotice("Error running profiler");
    return is_written ? kRecordingFailed : is_recorded ? kWritingFailed : kBothFailed;
  }
  PrintNotice("");
  PrintNotice("Profiling done.");
  return failure ? kCommandFailed : 0;
}

}  // namespace
}  // namespace op

int main(int argc, char** argv) {
  return op::RunProgram("operf", [&] {
    op::Request request;
    const auto command = op::ParseToolOptions("operf", "[OPTION...] [COMMAND [ARGUMENT...]]",
                                              op::Options(request), argc, argv);
    if (!command) return 0;
    request.workload.command = *command;
    return op::Profile(request);
  });
}
