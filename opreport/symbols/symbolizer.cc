// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/symbols/symbolizer.h"

#include "libop/base/paths.h"
#include "libop/base/text.h"

namespace op::report {

Symbolizer::Symbolizer(const SymbolizerOptions& options, const Feedback& feedback)
    : options_(options),
      feedback_(feedback),
      finder_(options.with_lines || options.with_code, feedback) {}

std::shared_ptr<Binary> Symbolizer::Open(const Image& image) {
  const ImageName& region = image.recorded;
  if (region.kind == ImageName::Kind::kAnonymous && !image.is_jit_object &&
      region.name != "[vdso]") {
    const std::string map = image.session->paths().jit_map(region.tgid).string();
    if (Exists(map)) return OpenPerfMap(map);
  }
  auto binary =
      std::make_shared<Binary>(finder_.Find(image), image.is_jit_object, feedback_.notify);
  if (options_.splits_stripped) binary->NameRanges(BaseName(image.name));
  return binary;
}

std::shared_ptr<Binary> Symbolizer::OpenPerfMap(const std::string& path) {
  if (path == last_map_path_) return last_map_;
  std::string text;
  try {
    text = ReadFile(path);
    feedback_.trace("using " + path);
  } catch (const Error& error) {
    feedback_.notify("warning: JIT code has no symbols: " + error.Describe());
  }
  last_map_path_ = path;
  last_map_ = std::make_shared<Binary>(std::move(text));
  return last_map_;
}

SourceLine Symbolizer::LineAt(Binary& binary, std::uint64_t address, const Symbol& symbol) {
  if (!options_.with_lines) return {};
  const std::optional<LineReader::Line> line = binary.LineAt(address, symbol);
  if (!line || line->file.empty()) return {};
  if (last_file_ == nullptr || *last_file_ != line->file)
    last_file_ = &*source_files_.emplace(line->file).first;
  return {last_file_, line->number};
}

std::string Symbolizer::NameOf(const Symbol& symbol) const {
  return Printable(Demangle(std::string(symbol.name), options_.demangling));
}

}  // namespace op::report
