// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/daemon/joining.h"

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/events/catalog.h"
#include "oprofiled/source/xenoprof/calls.h"
#include "oprofiled/xen/xen_store.h"

namespace op {
namespace {

std::optional<std::string> ReadInvitation() {
  try {
    return LoadXenStore()->Read(active::kInvitationKey);
  } catch (const Error&) {
    return std::nullopt;  // most guests have no plug-in, and want none
  }
}

bool PrivcmdPassesHypercalls() {
  try {
    return xenoprof::Probe(*LoadHypervisor()) == 0;
  } catch (const Error&) {
    return false;
  }
}

bool CanJoinXenoprof(const DaemonOptions& options, const Machine& machine, const Notify& notify) {
  const SourceChoice source = options.request.source;
  if (options.recording.invitation->events.empty() || !machine.is_xen_pv ||
      machine.timer_is_forced ||
      (source != SourceChoice::kAuto && source != SourceChoice::kXenoprof)) {
    return false;
  }
  if (machine.has_module || PrivcmdPassesHypercalls()) return true;
  const Error obstacle("this guest cannot join xenoprof, as its programs may make no hypercalls",
                       "install the module oprofile.ko");
  if (source == SourceChoice::kXenoprof) throw Error(obstacle);
  notify("Using perf: " + obstacle.Describe() + ".");
  return false;
}

// Only dom0 sets the counters.
void AdoptEvents(DaemonOptions& options, const Notify& notify) {
  const active::Invitation& invitation = *options.recording.invitation;
  const EventCatalog catalog = EventCatalog::ForCpuType(invitation.cpu_type);
  std::vector<std::string> specs;
  options.request.events.clear();
  for (const auto& [counter, spec] : invitation.events) {
    options.request.events.push_back(catalog.Resolve({spec}, 0, [](const std::string&) {}).front());
    options.request.events.back().counter = counter;
    specs.push_back(spec);
  }
  options.request.joins_xenoprof = true;
  notify(fmt::format("Joining xenoprof, with dom0's events: {}.", Join(specs, ", ")));
  if (options.recording.callgraph_depth != 0 && invitation.callgraph_depth == 0) {
    notify("There will be no call graphs: xenoprof takes them only if dom0 has --callgraph too.");
  }
}

}  // namespace

void AcceptInvitation(DaemonOptions& options, const Machine& machine, const Notify& notify) {
  const std::optional<std::string> text = machine.is_xen_guest() ? ReadInvitation() : std::nullopt;
  if (!text) return;
  const active::Invitation& invitation =
      options.recording.invitation.emplace(active::ParseInvitation(*text));
  notify(fmt::format("This is active domain {}: it samples only while dom0 does.",
                     invitation.guest.id));
  if (CanJoinXenoprof(options, machine, notify)) AdoptEvents(options, notify);
}

}  // namespace op
