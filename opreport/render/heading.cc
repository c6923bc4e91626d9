// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/heading.h"

#include <cmath>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/events/describe.h"
#include "libop/format/cpu_type.h"

namespace op::report {
namespace {

using Axis = Columns::Axis;

std::string EventLine(const Column& column) {
  if (IsTimer(column)) return "Profiling through timer interrupt";
  const EventDescription description = DescribeEvent(
      CpuOf(column).type, column.event, column.first->contents.header.event_code, column.unit_mask);
  return fmt::format("Counted {} events ({}) with a unit mask of 0x{:02x} ({}) count {}",
                     column.event, description.event, column.unit_mask, description.unit_mask,
                     column.count);
}

std::string ColumnLine(const Column& column, Axis axis) {
  switch (axis) {
    case Axis::kEvent:
      return EventLine(column);
    case Axis::kTgid:
      return "Processes with a thread group ID of " + NumberOrAll(column.tgid);
    case Axis::kTid:
      return "Processes with a thread ID of " + NumberOrAll(column.tid);
    case Axis::kCpu:
      break;
  }
  return "Samples on CPU " + NumberOrAll(column.cpu);
}

}  // namespace

bool IsTimer(const Column& column) { return column.event == "TIMER"; }

CpuIdentity CpuOf(const Column& column) {
  const SampleHeader& header = column.first->contents.header;
  const std::optional<Manifest>& manifest = column.first->session->manifest();
  const CpuType* type = FindCpuType(header.version, header.cpu_number);
  // A header cannot name a processor that is newer than its version.
  if (manifest && !IsTimer(column)) {
    if (const CpuType* recorded = FindCpuType(manifest->cpu_type)) type = recorded;
  }
  CpuIdentity cpu{"unknown", fmt::format("unknown (type {})", header.cpu_number),
                  std::isfinite(header.cpu_mhz) && header.cpu_mhz > 0 ? header.cpu_mhz : 0};
  if (type != nullptr) {
    cpu.type = type->name;
    cpu.long_name = type->long_name;
  }
  const bool is_vague = type == nullptr || type->name == kGenericCpuType ||
                        (type->name == kTimerCpuType && !IsTimer(column));
  if (is_vague && manifest && !manifest->cpu_model.empty()) cpu.long_name = manifest->cpu_model;
  return cpu;
}

Words HeadingLines(const Columns& columns) {
  const Axis axis = columns.SingleAxis();
  const CpuIdentity cpu = CpuOf(columns.all().front());
  Words lines = {"CPU: " + cpu.long_name};
  if (cpu.mhz != 0) lines.back() += fmt::format(", speed {:g} MHz (estimated)", cpu.mhz);
  if (axis != Axis::kEvent) lines.push_back(EventLine(columns.all().front()));
  for (const Column& column : columns.all()) lines.push_back(ColumnLine(column, axis));
  for (std::string& line : lines) line = Printable(line);
  return lines;
}

}  // namespace op::report
