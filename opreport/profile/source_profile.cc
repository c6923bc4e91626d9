// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/source_profile.h"

#include <algorithm>
#include <tuple>

namespace op::report {

std::vector<SourceFile> GroupBySourceFile(const SymbolProfile& profile, double threshold,
                                          const Columns& columns) {
  std::vector<SourceFile> files;
  // One name is another file in each domain.
  std::map<std::tuple<const std::string*, Domain, bool>, std::size_t> indexes;
  const auto file_of = [&](const SourceLine& line, const Image& image) -> SourceFile& {
    const auto [entry, is_new] = indexes.try_emplace(
        {line.file, image.session->owner(), image.locator->is_for_guest()}, files.size());
    if (is_new) files.push_back({*line.file, Counts(columns.size()), &image});
    return files[entry->second];
  };
  for (const SymbolRow& row : profile.rows) {
    const SourceLine& start = row.function.line;
    if (start.file != nullptr)
      file_of(start, *row.function.image).symbols.emplace(start.number, &row);
    // Neighbouring addresses are mostly of one line.
    SourceLine last;
    SourceFile* file = nullptr;
    Counts* line = nullptr;
    for (const Hit& hit : row.hits) {
      if (hit.line.file == nullptr) continue;
      if (hit.line.file != last.file) file = &file_of(hit.line, *row.function.image);
      if (hit.line.file != last.file || hit.line.number != last.number) {
        line = &file->lines.try_emplace(hit.line.number, columns.size()).first->second;
      }
      last = hit.line;
      (*line)[hit.column] += hit.count;
      file->counts[hit.column] += hit.count;
    }
  }

  const auto share = [&](const SourceFile& file) {
    return DecidingShare(file.counts, profile.totals, columns);
  };
  std::erase_if(files, [&](const SourceFile& file) {
    return file.lines.empty() || share(file) < threshold / 100;
  });
  std::ranges::stable_sort(files, {}, share);
  std::ranges::reverse(files);
  return files;
}

}  // namespace op::report
