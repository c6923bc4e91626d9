// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/html.h"

#include "libop/base/paths.h"
#include "libop/base/utf8.h"
#include "opreport/render/domain_tables.h"
#include "opreport/render/exports.h"

namespace op::report {
namespace {

constexpr std::string_view kPage =
#include "opreport/render/page.inc"
    ;
constexpr std::string_view kPlaceOfData = "@DATA@";

// JSON that cannot end the element that holds it.
class DataWriter {
 public:
  explicit DataWriter(Output& out) : out_(out) {}

  void Text(std::string_view bytes) {
    std::string text = "\"";
    for (const char c : PrintableUtf8(bytes)) {
      if (c == '"' || c == '\\') text += '\\';
      text += c == '<' ? "\\u003c" : std::string(1, c);
    }
    out_.Write(text + '"');
  }

  template <typename Items, typename Write>
  void List(std::string_view key, const Items& items, Write write) {
    out_.Write(key);
    const char* separator = "[";
    for (const auto& item : items) {
      out_.Write(std::exchange(separator, ","));
      write(item);
    }
    out_.Write(items.empty() ? "[]" : "]");
  }

  void Texts(std::string_view key, const Words& texts) {
    List(key, texts, [&](const std::string& text) { Text(text); });
  }

  void Stacks(const StackProfile& profile) {
    Words events;
    for (std::size_t event = 0; event < profile.events.size(); ++event)
      events.push_back(profile.EventLabel(event));
    Texts(R"(,"events":)", events);
    List(R"(,"functions":)", profile.functions, [&](const Function& function) {
      Texts("", {function.name, std::string(BaseName(function.image->name))});
    });
    List(R"(,"frames":)", profile.frames, [&](const StackProfile::Frame& frame) {
      out_.Print("{},{}", static_cast<std::int32_t>(frame.caller), frame.function);
    });
    List(R"(,"contexts":)", profile.contexts, [&](const StackProfile::Context& context) {
      Texts("",
            {NameOf(context.domain), context.process.empty() ? kUnknownProcess : context.process,
             events[context.event]});
    });
    List(R"(,"stacks":)", profile.stacks, [&](const StackProfile::Stack& stack) {
      out_.Print("{},{},{}", stack.context, stack.innermost_frame, stack.samples);
    });
  }

  void Domains(const DomainProfile& profile,
               const std::vector<DomainProfile::Interval>& intervals) {
    const Table table = DomainTable(profile, TableFormat::kText);
    Texts(R"(,"columns":)", table.columns);
    List(R"(,"rows":)", table.rows, [&](const TableRow& row) {
      List("", row, [&](const Cell& cell) { Text(cell.shown()); });
    });
    List(R"(,"intervals":)", intervals, [&](const DomainProfile::Interval& interval) {
      out_.Print("[{},{}]", interval.start, interval.seconds);
    });
    List(R"(,"timelines":)", profile.rows, [&](const auto& row) {
      Texts(R"({"of":)", {NameOf(row.first.first), row.first.second.LabelAmong(profile.events)});
      List(R"(,"samples":)", intervals, [&](const DomainProfile::Interval& interval) {
        out_.Print("{}", interval.rows.at(row.first).Work());
      });
      out_.Write("}");
    });
  }

 private:
  // Guests can share a name.
  static std::string NameOf(const Domain& domain) {
    return domain.id == 0U || domain.name == domain.label
               ? domain.name
               : fmt::format("{} ({})", domain.name, domain.label);
  }

  Output& out_;
};

}  // namespace

void RenderHtml(const StackProfile& stacks, const DomainProfile& domains,
                const std::vector<DomainProfile::Interval>& intervals, const Words& notes,
                Output& out) {
  const std::size_t place = kPage.find(kPlaceOfData);
  out.Write(kPage.substr(0, place));
  DataWriter data(out);
  data.Texts(R"({"notes":)", notes);
  data.Stacks(stacks);
  data.Domains(domains, intervals);
  out.Write("}");
  out.Write(kPage.substr(place + kPlaceOfData.size()));
}

}  // namespace op::report
