// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include "libop/base/command_line.h"
#include "libop/base/program.h"
#include "libop/base/text.h"
#include "libop/events/catalog.h"
#include "libop/format/cpu_type.h"
#include "libop/platform/machine.h"
#include "opcontrol/ophelp_listing.h"

namespace op {
namespace {

struct Request {
  std::string cpu_type;
  bool get_cpu_type = false;
  bool get_default_event = false;
  bool check_events = false;
  bool unit_mask = false;
  bool extra_mask = false;
  bool ignore_count = false;
  bool xml = false;
  unsigned callgraph_depth = 0;
  std::vector<std::string> events;
};

std::vector<Option> Options(Request& request) {
  const auto set_depth = [&request](std::string_view text) {
    const std::optional<unsigned> depth = ParseNumber<unsigned>(text);
    if (!depth) throw Error(fmt::format("--callgraph={} is not a depth", text), "give a number");
    request.callgraph_depth = *depth;
  };
  return {
      {"cpu-type", 'c', "TYPE", "answer for a type of CPU, such as i386/skylake, or its number",
       SetText(request.cpu_type)},
      {"get-cpu-type", 'r', nullptr, "print the CPU's long name", SetFlag(request.get_cpu_type)},
      {"get-default-event", 'd', nullptr, "print the event that is sampled when none is named",
       SetFlag(request.get_default_event)},
      {"check-events", 'e', nullptr, "check that the events fit together, and print their counters",
       SetFlag(request.check_events)},
      {"unit-mask", 'u', nullptr, "print the event's unit mask", SetFlag(request.unit_mask)},
      {"extra-mask", 'E', nullptr, "print the register bits of the event's named mask",
       SetFlag(request.extra_mask)},
      {"ignore-count", 'i', nullptr, "take events as ocount does, with no count field",
       SetFlag(request.ignore_count)},
      {"callgraph", '\0', "DEPTH", "check the events for recording call graphs", set_depth},
      {"xml", 'X', nullptr, "list the events as XML", SetFlag(request.xml)},
  };
}

// A number is read as the release of opcontrol numbered them, and beyond those as 1.4 did.
std::string ChosenCpuType(const std::string& given) {
  if (given.empty()) return ProbeMachineForOpcontrol().system_cpu_type();
  if (const auto number = ParseNumber<std::uint32_t>(given)) {
    for (const FileVersion version : {FileVersion::k099, FileVersion::k14}) {
      if (const CpuType* type = FindCpuType(version, *number)) return std::string(type->name);
    }
  }
  return given;
}

std::vector<EventSpec> Specs(const Request& request) {
  if (request.events.empty()) throw Error("No events given", "name them after the options");
  std::vector<EventSpec> specs;
  specs.reserve(request.events.size());
  for (const std::string& text : request.events) {
    specs.push_back(request.ignore_count ? ParseEventSpecWithoutCount(text) : ParseEventSpec(text));
  }
  return specs;
}

Selection OnlyEvent(const Request& request, const EventCatalog& catalog) {
  const std::vector<EventSpec> specs = Specs(request);
  if (specs.size() > 1) {
    throw Error("More than one event specified", "give one, or add --check-events");
  }
  return catalog.Lookup(specs.front().name, specs.front().mask);
}

// For the CPUs that it knew, OProfile 0.9.9 left the mask's value out of the modifiers.
std::uint32_t ExtraMask(const Selection& event, const EventCatalog& catalog) {
  if (!event.mask_is_named) return 0;
  const std::uint32_t number = event.mask.Number();
  const bool is_old = FindCpuType(catalog.cpu_type())->number_09x != CpuType::kNoNumber;
  return is_old && number != event.mask.value ? number & ~0xff00U : number;
}

void CheckEvents(const Request& request, const EventCatalog& catalog) {
  const std::vector<Event> events = catalog.ResolveParsed(
      Specs(request), {.callgraph_depth = request.callgraph_depth}, PrintNotice);
  if (catalog.cpu_type() == kTimerCpuType) return;  // there are no counters to name
  for (const Event& event : events) {
    fmt::print("{} ", event.kind == Event::Kind::kTimer ? "timer" : std::to_string(event.counter));
  }
  fmt::print("\n");
}

void Answer(const Request& request, const EventCatalog& catalog) {
  if (request.get_cpu_type) {
    fmt::print("{}\n", FindCpuType(catalog.cpu_type())->long_name);
  } else if (request.get_default_event) {
    const std::string spec = catalog.DefaultEventSpec();
    if (!spec.empty()) fmt::print("{}\n", spec);
  } else if (request.check_events && !request.unit_mask && !request.extra_mask) {
    CheckEvents(request, catalog);
  } else if (catalog.cpu_type() == kTimerCpuType && !request.xml) {
    fmt::print("Using timer interrupt.\n");
    PrintNotice("With no PMU, there are also the kernel's software events: " +
                SoftwareEventNames() + ". See another CPU's events with ophelp --cpu-type.");
  } else if (request.unit_mask) {
    const Selection event = OnlyEvent(request, catalog);
    fmt::print("{}\n", event.mask_is_named ? event.mask.name : std::to_string(event.mask.value));
  } else if (request.extra_mask) {
    fmt::print("{}\n", ExtraMask(OnlyEvent(request, catalog), catalog));
  } else if (!request.events.empty()) {
    fmt::print("{}\n", OnlyEvent(request, catalog).event.code);
  } else {
    fmt::print("{}", request.xml ? ListEventsAsXml(catalog) : ListEventsAsText(catalog));
  }
}

}  // namespace
}  // namespace op

int main(int argc, char** argv) {
  return op::RunProgram("ophelp", [&] {
    op::Request request;
    const op::CommandLine command_line{"ophelp", "[OPTION...] [EVENT...]", op::Options(request)};
    if (const auto events = command_line.Parse(argc, argv)) {
      request.events = *events;
      op::Answer(request, op::EventCatalog::ForCpuType(op::ChosenCpuType(request.cpu_type)));
    }
    return 0;
  });
}
