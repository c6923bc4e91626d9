// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/symbol_profile.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op::report {
namespace {

using Members = std::vector<const Columns::Member*>;

// Sorts hits, and adds up those of one address and column.
void Coalesce(std::vector<Hit>& hits) {
  const auto key = [](const Hit& hit) { return std::pair(hit.address, hit.column); };
  std::ranges::sort(hits, {}, key);
  std::size_t kept = 0;
  for (const Hit& hit : hits) {
    if (kept != 0 && key(hits[kept - 1]) == key(hit)) {
      hits[kept - 1].count += hit.count;
    } else {
      hits[kept++] = hit;
    }
  }
  hits.resize(kept);
}

// The rows of one application's files for one image, still without names. The remainder's symbol
// is nullptr.
std::vector<std::pair<const Symbol*, SymbolRow>> Tally(const Members& members, Binary& binary,
                                                       std::size_t columns, bool with_details) {
  std::unordered_map<const Symbol*, SymbolRow> rows;
  for (const Columns::Member* member : members) {
    const SelectedFile& file = *member->file;
    const KeyOrigin origin{file.contents.header.is_kernel, file.path().image.start};
    // A JIT object covers several regions, whose keys would collide.
    const std::uint64_t remainder_base = file.image->is_jit_object ? origin.region_start : 0;
    for (const SampleNode& node : file.contents.nodes) {
      if (node.count == 0) continue;
      const std::optional<std::uint64_t> address = binary.AddressOf(node.key, origin);
      const Symbol* const symbol = address ? binary.SymbolAt(*address) : nullptr;
      SymbolRow& row = rows[symbol];
      row.counts.resize(columns);
      row.counts[member->column] += node.count;
      if (!with_details) continue;
      row.hits.push_back({address && symbol != nullptr ? *address : remainder_base + node.key,
                          node.count, member->column});
    }
  }
  std::vector<std::pair<const Symbol*, SymbolRow>> sorted(std::make_move_iterator(rows.begin()),
                                                          std::make_move_iterator(rows.end()));
  std::ranges::sort(sorted, {}, [](const auto& entry) {
    return entry.first != nullptr ? std::optional(entry.first->address) : std::nullopt;
  });
  return sorted;
}

// A wildcard is the likeliest reason for a filter that did nothing.
void WarnOfWildcards(const SymbolFilter& filter, const Notify& notify) {
  for (const Words* names : {&filter.include, &filter.exclude}) {
    for (const std::string& name : *names) {
      if ((name.starts_with('*') || name.ends_with('*')) && !name.ends_with("operator*")) {
        notify(
            fmt::format("warning: symbols are chosen by their whole names; the * in \"{}\" is "
                        "no wildcard",
                        name));
      }
    }
  }
}

}  // namespace

Function DescribeFunction(const Image& application, const Image& image, Binary& binary,
                          const Symbol* symbol, Symbolizer& symbolizer) {
  if (symbol == nullptr) {
    return {&application, &image, Printable(image.name), image.name, 0, 0, {}, true};
  }
  return {.application = &application,
          .image = &image,
          .name = symbolizer.NameOf(*symbol),
          .linkage_name = std::string(symbol->name),
          .address = symbol->address,
          .size = symbol->size,
          .line = symbolizer.LineAt(binary, symbol->address, *symbol)};
}

void SymbolRow::ForEachAddress(const std::function<void(const Hit&, const Counts&)>& visit) const {
  Counts at_address;
  for (auto hit = hits.begin(); hit != hits.end();) {
    const Hit& first = *hit;
    at_address.assign(counts.size(), 0);
    for (; hit != hits.end() && hit->address == first.address; ++hit) {
      at_address[hit->column] = hit->count;
    }
    visit(first, at_address);
  }
}

bool SymbolFilter::Allows(const Function& function) const {
  const auto is_its_name = [&](const std::string& name) {
    return name == function.linkage_name || name == function.name;
  };
  return std::ranges::none_of(exclude, is_its_name) &&
         (include.empty() || std::ranges::any_of(include, is_its_name));
}

bool SymbolFilter::NamesARange() const {
  const auto is_range = [](const std::string& name) {
    return name.find("+0x") != std::string::npos;
  };
  return std::ranges::any_of(include, is_range) || std::ranges::any_of(exclude, is_range);
}

SymbolProfile BuildSymbolProfile(const Columns& columns, const SymbolProfileOptions& options,
                                 Symbolizer& symbolizer, const Feedback& feedback) {
  WarnOfWildcards(options.filter, feedback.notify);
  std::map<const Image*, std::map<const Image*, Members, ImagesByName>, ImagesByName> images;
  for (const Columns::Member& member : columns.members()) {
    if (member.file->callee == nullptr) {
      images[member.file->image][member.application].push_back(&member);
    }
  }
  SymbolProfile profile{Counts(columns.size())};
  feedback.progress.Begin("Reading the symbols of images", images.size());
  for (const auto& [image, applications] : images) {
    const std::shared_ptr<Binary> binary = symbolizer.Open(*image);
    profile.has_lines = profile.has_lines || binary->has_lines();
    for (const auto& [application, members] : applications) {
      for (auto& [symbol, row] : Tally(members, *binary, columns.size(), options.with_details)) {
        row.function = DescribeFunction(*application, *image, *binary, symbol, symbolizer);
        if (!options.filter.Allows(row.function)) continue;
        Coalesce(row.hits);
        for (Hit& hit : row.hits) {
          if (symbol != nullptr) hit.line = symbolizer.LineAt(*binary, hit.address, *symbol);
        }
        AddCounts(profile.totals, row.counts);
        profile.rows.push_back(std::move(row));
      }
    }
    feedback.progress.Advance();
  }
  return profile;
}

double DecidingShare(const Counts& counts, const Counts& totals, const Columns& columns) {
  const std::size_t deciding = columns.selection().is_from_1x() ? counts.size() : 1;
  double share = 0;
  for (std::size_t column = 0; column < deciding; ++column) {
    share = std::max(share, Share(counts[column], totals[column]));
  }
  return share;
}

void ApplyThreshold(SymbolProfile& profile, double threshold, const Columns& columns) {
  std::erase_if(profile.rows, [&](const SymbolRow& row) {
    return DecidingShare(row.counts, profile.totals, columns) < threshold / 100;
  });
}

}  // namespace op::report
