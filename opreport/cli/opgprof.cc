// SPDX-License-Identifier: GPL-2.0-or-later
#include <set>

#include "opreport/cli/tool.h"
#include "opreport/render/gmon.h"

namespace op::report {
namespace {

// Whether the files that pass a test are of exactly one image and one event.
template <typename Test>
bool IsOneProfile(const Selection& selection, Test passes) {
  std::set<std::tuple<const Image*, std::string_view, std::uint32_t>> profiles;
  for (const SelectedFile& file : selection.files()) {
    if (passes(file)) profiles.emplace(file.image, file.path().event, file.path().count);
  }
  return profiles.size() == 1;
}

// A program's name means its own code. A library's means it in every program.
void NarrowToOneProfile(Selection& selection) {
  const auto is_own = [](const SelectedFile& file) { return !file.is_dependent(); };
  if (IsOneProfile(selection, is_own)) {
    selection.KeepOnly(is_own);
  } else if (!IsOneProfile(selection, [](const SelectedFile&) { return true; })) {
    throw Error("gprof takes one binary and one event, and the specification has more",
                "name the binary, and if need be add event: or count:");
  }
}

void WriteGmon(Tool& tool) {
  std::string output_file = "gmon.out";
  double threshold = 0;
  if (!tool.Parse(
          {{"output-filename", 'o', "FILE", "write this file, not gmon.out", SetText(output_file)},
           ThresholdOption(threshold)})) {
    return;
  }
  tool.select_options().with_arcs = true;
  Selection selection = tool.Select(tool.single_spec());
  NarrowToOneProfile(selection);
  const Columns columns(selection, MergeOptions::All());

  const Feedback& feedback = tool.feedback();
  Symbolizer symbolizer({Demangling::kNone}, feedback);
  const Image& image = *selection.files().front().image;
  const std::shared_ptr<Binary> binary = symbolizer.Open(image);
  if (binary->layout() == nullptr) {
    throw Error("gprof needs the file of " + image.name, "say where it is with --image-path");
  }
  const SymbolProfile profile = BuildSymbolProfile(columns, {{}, true}, symbolizer, feedback);
  Output gmon;
  RenderGmon(profile, threshold, columns, *binary, feedback.notify, gmon);
  tool.Write(output_file, [&](Output& out) { out.Write(gmon.text()); });
}

}  // namespace
}  // namespace op::report

int main(int argc, char** argv) {
  return op::report::Tool::Run("opgprof", argc, argv, op::report::WriteGmon);
}
