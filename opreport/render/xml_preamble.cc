// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/xml_preamble.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "opreport/render/heading.h"

namespace op::report {
namespace {

constexpr std::string_view kNextLine = "\n ";

class Preamble {
 public:
  explicit Preamble(const Columns& columns) : columns_(columns) {
    for (const Column& column : columns.all()) {
      if (EventIndex(column) == events_.size()) events_.push_back(&column);
      last_cpu_ = std::max(last_cpu_, column.cpu.value_or(0));
      has_masks_ = has_masks_ || (column.unit_mask != 0 && !columns.merge().unit_mask);
    }
  }

  Words Write(const XmlOptions& options, XmlWriter& xml) const {
    xml.Raw("<?xml version=\"1.0\" ?>\n");
    WriteProfile(options, xml);
    xml.Empty("options", options.request);
    WriteSetup(xml);
    if (last_cpu_ == 0 && events_.size() == 1 && !has_masks_) return Words(columns_.size());
    return WriteClasses(xml);
  }

 private:
  std::size_t EventIndex(const Column& column) const {
    const auto found = std::ranges::find_if(events_, [&](const Column* known) {
      return known->event == column.event && known->count == column.count;
    });
    return static_cast<std::size_t>(found - events_.begin());
  }

  void WriteProfile(const XmlOptions& options, XmlWriter& xml) const {
    const CpuIdentity cpu = CpuOf(columns_.all().front());
    const std::size_t slash = cpu.type.find('/');
    XmlWriter::Attributes attributes = {
        {"schemaversion", columns_.selection().is_from_1x() ? "3.1" : "3.0"},
        {"cputype", cpu.type.substr(0, slash)}};
    if (slash != std::string::npos) {
      attributes.push_back({"processor", cpu.type.substr(slash + 1), kNextLine});
    }
    if (last_cpu_ != 0) {
      attributes.push_back(
          {"separatedcpus", std::to_string(std::uint64_t{last_cpu_} + 1), kNextLine});
    }
    attributes.push_back({"mhz", fmt::format("{:.2f}", cpu.mhz), kNextLine});
    attributes.push_back({"title", options.title, kNextLine});
    xml.Open("profile", attributes);
  }

  void WriteSetup(XmlWriter& xml) const {
    xml.Open("setup");
    for (const Column* event : events_) {
      if (IsTimer(*event)) {
        xml.Empty("timersetup", {{"rtcinterrupts", std::to_string(event->count)}});
        continue;
      }
      xml.Empty("eventsetup", {{"id", std::to_string(EventIndex(*event))},
                               {"eventname", event->event},
                               {"unitmask", std::to_string(event->unit_mask)},
                               {"setupcount", std::to_string(event->count)}});
    }
    xml.Close("setup");
    xml.Raw("\n");
  }

  Words WriteClasses(XmlWriter& xml) const {
    Words names;
    std::map<std::tuple<std::optional<std::uint32_t>, std::size_t, std::uint32_t>, std::string>
        seen;
    xml.Open("classes");
    for (const Column& column : columns_.all()) {
      const auto [entry, is_new] = seen.emplace(
          std::tuple(column.cpu, EventIndex(column), has_masks_ ? column.unit_mask : 0),
          "c" + std::to_string(seen.size()));
      names.push_back(entry->second);
      if (!is_new) continue;
      XmlWriter::Attributes attributes = {{"name", entry->second}};
      if (last_cpu_ != 0) attributes.push_back({"cpu", NumberOrAll(column.cpu)});
      if (events_.size() > 1) attributes.push_back({"event", std::to_string(EventIndex(column))});
      if (has_masks_) attributes.push_back({"mask", std::to_string(column.unit_mask)});
      xml.Empty("class", attributes);
    }
    xml.Close("classes");
    return names;
  }

  const Columns& columns_;
  std::vector<const Column*> events_;
  std::uint32_t last_cpu_ = 0;
  bool has_masks_ = false;
};

}  // namespace

Words WriteXmlPreamble(const Columns& columns, const XmlOptions& options, XmlWriter& xml) {
  return Preamble(columns).Write(options, xml);
}

}  // namespace op::report
