// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include <fmt/core.h>

#include "libop/base/program.h"
#include "libop/base/text.h"
#include "libop/events/catalog.h"
#include "libop/format/cpu_type.h"
#include "libop/platform/machine.h"
#include "oprofiled/ocount_report.h"
#include "oprofiled/operf_options.h"
#include "oprofiled/operf_workload.h"

namespace op {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

struct Request {
  Workload::Choice workload;
  bool system_wide = false;
  std::vector<std::uint32_t> cpus;
  std::vector<std::string> events;
  std::string output_file;
  bool separate_cpu = false;
  bool separate_thread = false;
  bool brief = false;
  bool verbose = false;
  milliseconds interval{0};     // 0 for one total at the end
  std::uint32_t intervals = 0;  // 0 for no limit
};

void AddCpus(Request& request, std::string_view list) {
  const std::vector<std::uint32_t> online = OnlineCpus();
  const std::optional<std::vector<std::uint32_t>> cpus = ParseCpuList(list);
  if (!cpus || cpus->empty()) {
    throw Error(fmt::format("\"{}\" is not a list of CPUs", list), "write it as 0,2-5");
  }
  for (const std::uint32_t cpu : *cpus) {
    if (!std::ranges::binary_search(online, cpu)) {
      throw Error(fmt::format("Specified CPU {} is not valid", cpu), "name one that is online");
    }
    if (std::ranges::count(request.cpus, cpu) == 0) request.cpus.push_back(cpu);
  }
}

// LENGTH[:TIMES]. A bare length is in milliseconds. It is rounded to tenths of a second.
void SetInterval(Request& request, std::string_view text) {
  const std::vector<std::string_view> fields = Split(text, ':');
  const std::string_view digits = fields[0].substr(0, fields[0].find_first_not_of("0123456789"));
  const std::string_view unit = fields[0].substr(digits.size());
  const auto length = ParseNumber<std::uint32_t>(digits);
  const auto times = fields.size() > 1 ? ParseNumber<std::uint32_t>(fields[1]) : 0U;
  if (!length || !times || fields.size() > 2 || (!unit.empty() && unit != "ms" && unit != "s")) {
    throw Error(fmt::format("\"{}\" is not a time interval", text), "write it as 500, 2s or 2s:10");
  }
  const std::int64_t wanted = std::int64_t{*length} * (unit == "s" ? 1000 : 1);
  request.interval =
      milliseconds(wanted == 0 ? 0 : std::max<std::int64_t>((wanted + 50) / 100, 1) * 100);
  request.intervals = *times;
}

std::vector<Option> Options(Request& request) {
  return {
      {"system-wide", 's', nullptr, "count on all CPUs", SetFlag(request.system_wide)},
      {"cpu-list", 'C', "CPUS", "count on these CPUs, such as 0,2-5",
       [&](std::string_view list) { AddCpus(request, list); }},
      {"process-list", 'p', "PIDS", "count these processes, with all their threads",
       AddTasks(request.workload.processes)},
      {"thread-list", 'r', "TIDS", "count these threads alone", AddTasks(request.workload.threads)},
      {"events", 'e', "EVENTS", "a comma list of NAME[:MASK[:KERNEL[:USER]]]",
       AddEvents(request.events)},
      {"output-file", 'f', "FILE", "write the counts there", SetText(request.output_file)},
      {"separate-cpu", 'c', nullptr, "give each CPU its own row", SetFlag(request.separate_cpu)},
      {"separate-thread", 't', nullptr, "give each thread its own row",
       SetFlag(request.separate_thread)},
      {"brief-format", 'b', nullptr, "print EVENT,COUNT,PERCENT", SetFlag(request.brief)},
      {"time-interval", 'i', "MS[:TIMES]", "print the counts of each interval",
       [&](std::string_view text) { SetInterval(request, text); }},
      {"verbose", 'V', nullptr, "say how each event is programmed", SetFlag(request.verbose)},
  };
}

// Checks that the options name one thing to count, and returns the report's words for it.
std::string Subject(const Request& request) {
  const Workload::Choice& workload = request.workload;
  std::vector<std::string> subjects;
  if (!workload.command.empty()) subjects.emplace_back("a command");
  if (request.system_wide) subjects.emplace_back("the whole system");
  if (!request.cpus.empty()) subjects.emplace_back("the specified CPU(s)");
  if (!workload.processes.empty()) subjects.emplace_back("the specified process(es)");
  if (!workload.threads.empty()) subjects.emplace_back("the specified thread(s)");
  if (subjects.size() != 1) {
    throw Error(
        subjects.empty() ? "there is nothing to count"
                         : "cannot count both " + Join(subjects, " and "),
        "give one of a command, --system-wide, --cpu-list, --process-list and --thread-list");
  }
  if (request.separate_cpu && !request.system_wide && request.cpus.empty()) {
    throw Error("--separate-cpu has no CPUs to separate", "add --system-wide or --cpu-list");
  }
  if (request.separate_thread && workload.processes.empty() && workload.threads.empty()) {
    throw Error("--separate-thread has no threads to separate",
                "add --process-list or --thread-list");
  }
  return subjects.front();
}

// In the alphabetical order that OProfile prints them in.
std::vector<EventSpec> Specs(const Request& request, const EventCatalog& catalog) {
  std::vector<std::string> texts = request.events;
  if (texts.empty()) texts.emplace_back("default");
  for (std::string& text : texts) {
    if (!EqualsIgnoringCase(text, "default")) continue;
    const bool has_pmu = catalog.cpu_type() != kTimerCpuType;
    text = has_pmu ? ParseEventSpec(catalog.DefaultEventSpec()).name : "cpu-clock";
    if (!has_pmu)
      PrintNotice(
          "This machine has no PMU to count cycles: counting nanoseconds of cpu-clock instead.");
  }
  std::ranges::sort(texts);
  std::vector<EventSpec> specs(texts.size());
  std::ranges::transform(texts, specs.begin(), ParseEventSpecWithoutCount);
  return specs;
}

std::vector<Event> Resolve(const Request& request, const std::vector<EventSpec>& specs,
                           const EventCatalog& catalog) {
  std::vector<Event> events = catalog.ResolveParsed(specs, {.take_turns = true}, PrintNotice);
  for (const Event& event : events) {
    if (event.kind == Event::Kind::kTimer) {
      throw Error("the timer samples, and has no count", "count cpu-clock instead");
    }
    if (event.kind == Event::Kind::kHardware && catalog.cpu_type() == kTimerCpuType) {
      throw Error(
          fmt::format("cannot count {}: this machine has no PMU (hardware counters)", event.name),
          "count cpu-clock instead");
    }
    if (request.verbose) PrintNotice(DescribeEncoding(event));
  }
  if (!request.system_wide && request.cpus.empty()) LimitToWhatIsAllowed(events, PrintNotice);
  return events;
}

// Prints a table for each interval, and returns when there are no more.
void CountIntervals(const Request& request, const PerfCounters& counters, Workload& workload,
                    const CountReport& report, const std::function<void(std::string_view)>& print) {
  std::vector<PerfCounters::Count> earlier;
  Clock::time_point deadline = Clock::now();
  bool is_over = false;
  for (std::uint32_t done = 0; !is_over && (request.intervals == 0 || done < request.intervals);
       ++done) {
    deadline = std::max(deadline + request.interval, Clock::now());
    is_over = workload.WaitUntil(deadline);
    const std::vector<PerfCounters::Count> totals = counters.Read();
    std::vector<PerfCounters::Count> changes = totals;
    for (std::size_t i = 0; i < earlier.size(); ++i)
      changes[i].reading = totals[i].reading - earlier[i].reading;
    earlier = totals;
    print(report.Timestamp(std::chrono::system_clock::now(), request.interval.count() % 1000 != 0) +
          report.Table(changes));
  }
}

UniqueFd OpenOutput(const std::string& path) {
  if (path.empty()) return {};
  UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) throw SystemError(errno, "cannot write " + path, "choose another --output-file");
  return file;
}

int Count(const Request& request) {
  using Rows = CountReport::Rows;
  CountReport report{.subject = Subject(request),
                     .is_command = !request.workload.command.empty(),
                     .rows = request.separate_cpu      ? Rows::kByCpu
                             : request.separate_thread ? Rows::kByThread
                                                       : Rows::kByEvent,
                     .brief = request.brief};
  const EventCatalog catalog = EventCatalog::ForCpuType(ProbeMachine().cpu_type);
  report.events = Specs(request, catalog);
  const std::vector<Event> events = Resolve(request, report.events, catalog);

  Workload workload(request.workload);
  if (report.is_command) report.subject = workload.program();
  const PerfCounters counters(events, workload.target(),
                              request.system_wide ? OnlineCpus() : request.cpus);
  const UniqueFd file = OpenOutput(request.output_file);
  const auto print = [&](std::string_view text) {
    WriteAll(file ? file.get() : STDOUT_FILENO, text, file ? request.output_file : "the output");
  };

  const Clock::time_point start = Clock::now();
  counters.Start();
  workload.Release();
  if (!report.is_command) AnnounceHowToStop("ocount", "counting");
  if (request.interval.count() != 0) {
    CountIntervals(request, counters, workload, report, print);
  } else {
    workload.WaitUntil(Clock::time_point::max());
    print(report.Total(counters.Read(), Clock::now() - start));
  }
  for (const PerfCounters::Count& total : SumOverPlaces(counters.Read())) {
    const Event& event = events[total.event];
    // A software event's count of 0 is an answer like any other.
    const std::string trouble = TroubleWith(event, total.reading);
    if (!trouble.empty() && event.kind == Event::Kind::kHardware) PrintNotice(trouble);
  }
  const std::optional<std::string> failure = workload.Finish();
  if (failure) PrintNotice("app process " + *failure);
  return failure ? 1 : 0;
}

}  // namespace
}  // namespace op

int main(int argc, char** argv) {
  return op::RunProgram("ocount", [&] {
    op::Request request;
    const auto command = op::ParseToolOptions("ocount", "[OPTION...] [COMMAND [ARGUMENT...]]",
                                              op::Options(request), argc, argv);
    if (!command) return 0;
    request.workload.command = *command;
    return op::Count(request);
  });
}
