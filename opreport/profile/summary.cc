// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/summary.h"

#include <algorithm>
#include <map>
#include <utility>

namespace op::report {
namespace {

template <typename Row>
void SortByFirstColumn(std::vector<Row>& rows, bool reversed) {
  std::ranges::stable_sort(rows, [&](const Row& a, const Row& b) {
    return reversed ? a.counts[0] < b.counts[0] : b.counts[0] < a.counts[0];
  });
}

}  // namespace

Summary Summarize(const Columns& columns, double threshold, bool reversed) {
  const Counts zeros(columns.size());
  // This order decides among parts with equal counts.
  std::vector<Columns::Member> members = columns.members();
  std::ranges::stable_sort(members, {}, &Columns::Member::column);

  Summary summary{zeros};
  std::map<const Image*, std::size_t> applications;
  std::map<std::pair<const Image*, const Image*>, std::size_t> parts;
  for (const auto& [file, owner, column] : members) {
    if (file->callee != nullptr) continue;
    const auto [known, is_new] = applications.emplace(owner, summary.applications.size());
    if (is_new) {
      summary.applications.push_back({owner, zeros, {{owner, zeros}}});
      parts.emplace(std::pair(owner, owner), 0);
    }
    Summary::Application& application = summary.applications[known->second];
    const auto [part, is_new_part] =
        parts.emplace(std::pair(owner, file->image), application.parts.size());
    if (is_new_part) application.parts.push_back({file->image, zeros});

    const std::uint64_t count = file->Total();
    application.parts[part->second].counts[column] += count;
    application.counts[column] += count;
    summary.totals[column] += count;
  }

  std::erase_if(summary.applications, [&](const Summary::Application& application) {
    return Share(application.counts[0] * 100, summary.totals[0]) < threshold;
  });
  std::ranges::stable_sort(summary.applications, {},
                           [](const auto& one) -> const std::string& { return one.image->name; });
  SortByFirstColumn(summary.applications, reversed);
  for (Summary::Application& application : summary.applications) {
    SortByFirstColumn(application.parts, reversed);
  }
  return summary;
}

}  // namespace op::report
