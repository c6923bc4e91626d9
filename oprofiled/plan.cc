// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/plan.h"

#include "libop/events/catalog.h"
#include "libop/session/system_paths.h"
#include "oprofiled/source/xen/xenoprof_source.h"

namespace op {
namespace {

std::optional<std::string> XenoprofObstacle(const Machine& machine) {
  try {
    const std::vector<Event> cycles =
        EventCatalog::ForCpuType(machine.xen_cpu_type)
            .Resolve({"cycles:1000000"}, 0, [](const std::string&) {});
    return TryXenoprof(*LoadHypervisor(), SystemPaths::XenoprofNote().parent_path(),
                       cycles.front());
  } catch (const Error& error) {
    return error.Describe();
  }
}

}  // namespace

SourcePlan PlanSources(const Machine& machine, SourceRequest request, const Notify& notify) {
  if (request.source == SourceChoice::kXenoprof) {
    request.xen = {XenCounters::kXenoprof};
  } else if (WantsXenCounters(machine, request)) {
    const std::optional<std::string> obstacle = XenoprofObstacle(machine);
    request.xen = {obstacle ? XenCounters::kNone : XenCounters::kXenoprof, obstacle.value_or("")};
  }
  SourcePlan plan = ChooseSources(machine, request);
  for (const std::string& notice : plan.notices) notify(notice);
  return plan;
}

void ReleaseXenAfterCrash() {
  const fs::path note = SystemPaths::XenoprofNote();
  if (::access(note.c_str(), F_OK) != 0) return;
  std::optional<XenoprofLock> lock;
  try {
    lock.emplace(note.parent_path());
  } catch (const Error&) {
    return;  // its owner is alive
  }
  ReleaseXenoprof(*LoadHypervisor(), *lock);
}

}  // namespace op
