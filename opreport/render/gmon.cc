// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/render/gmon.h"

#include <algorithm>
#include <limits>
#include <map>

#include "opreport/profile/call_graph.h"

namespace op::report {
namespace {

using Histogram = std::map<std::uint64_t, std::uint64_t>;  // samples by address

constexpr std::uint8_t kHistogramTag = 0, kArcTag = 1;
constexpr std::uint64_t kMaxBins = 1 << 28;

// gprof reads numbers in the word size and byte order of the profiled program.
class GmonWriter {
 public:
  GmonWriter(const ElfObject& program, Output& out)
      : address_size_(program.is_64_bit() ? 8 : 4),
        big_endian_(program.is_big_endian()),
        out_(out) {}

  void Text(std::string_view text) { out_.Write(text); }
  void Address(std::uint64_t address) { Put(address, address_size_); }
  // What does not fit is counted in lost().
  template <typename T>
  void Number(std::uint64_t value) {
    const std::uint64_t kept = std::min<std::uint64_t>(value, std::numeric_limits<T>::max());
    lost_ += value - kept;
    Put(kept, sizeof(T));
  }
  std::uint64_t lost() const { return lost_; }

 private:
  void Put(std::uint64_t value, std::size_t size) {
    std::string bytes(size, '\0');
    for (std::size_t i = 0; i < size; ++i) {
      bytes[big_endian_ ? size - 1 - i : i] = static_cast<char>(value >> (8 * i));
    }
    out_.Write(bytes);
  }

  std::size_t address_size_;
  bool big_endian_;
  Output& out_;
  std::uint64_t lost_ = 0;
};

// Symbols under the threshold have no samples in it, but still widen its range.
Histogram HistogramOf(const SymbolProfile& profile, double threshold, const Columns& columns,
                      const Binary& binary) {
  const SelectedFile& file = *columns.all().front().first;
  const KeyOrigin origin{file.contents.header.is_kernel, 0};
  Histogram histogram;
  for (const SymbolRow& row : profile.rows) {
    const bool counted = DecidingShare(row.counts, profile.totals, columns) >= threshold / 100;
    for (const Hit& hit : row.hits) {
      const std::optional<std::uint64_t> address =
          row.function.is_remainder ? binary.AddressOf(hit.address, origin) : hit.address;
      if (address && binary.layout()->SectionAt(*address) != nullptr) {
        histogram[*address] += counted ? hit.count : 0;
      }
    }
  }
  return histogram;
}

void WriteHistogram(const Histogram& histogram, GmonWriter& gmon) {
  // Instructions of a fixed size need fewer bins.
  const bool aligned =
      std::ranges::all_of(histogram, [](const auto& entry) { return entry.first % 4 == 0; });
  const std::uint64_t bin_size = aligned ? 8 : 2;
  const std::uint64_t first = histogram.empty() ? 0 : histogram.begin()->first / bin_size;
  const std::uint64_t end = histogram.empty() ? 0 : histogram.rbegin()->first / bin_size + 1;
  if (end - first > kMaxBins) throw Error("the samples lie too far apart for gprof's histogram");

  gmon.Number<std::uint8_t>(kHistogramTag);
  gmon.Address(first * bin_size);
  gmon.Address(end * bin_size);
  gmon.Number<std::uint32_t>(end - first);
  // One count is one "sample", abbreviated "1": they are not seconds.
  gmon.Number<std::uint32_t>(1);
  gmon.Text(fmt::format("samples{}", std::string(8, '\0')));
  gmon.Text("1");
  auto entry = histogram.begin();
  for (std::uint64_t bin = first; bin < end; ++bin) {
    std::uint64_t count = 0;
    for (; entry != histogram.end() && entry->first / bin_size == bin; ++entry) {
      count += entry->second;
    }
    gmon.Number<std::uint16_t>(count);
  }
}

void WriteArcs(const Columns& columns, const Binary& binary, GmonWriter& gmon) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> arcs;
  for (const SelectedFile& file : columns.selection().files()) {
    if (file.callee != file.image) continue;
    for (const SampleNode& node : file.contents.nodes) {
      const auto address = [&](const ArcEnd& end) { return binary.AddressOf(end.key, end.origin); };
      const std::optional<std::uint64_t> from = address(CallerOf(file, node));
      const std::optional<std::uint64_t> to = address(CalleeOf(file, node));
      if (from && to) arcs[{*from, *to}] += node.count;
    }
  }
  for (const auto& [ends, count] : arcs) {
    gmon.Number<std::uint8_t>(kArcTag);
    gmon.Address(ends.first);
    gmon.Address(ends.second);
    gmon.Number<std::uint32_t>(count);
  }
}

}  // namespace

void RenderGmon(const SymbolProfile& profile, double threshold, const Columns& columns,
                const Binary& binary, const Notify& notify, Output& out) {
  constexpr std::uint32_t kVersion = 1;
  GmonWriter gmon(*binary.layout(), out);
  gmon.Text("gmon");
  gmon.Number<std::uint32_t>(kVersion);
  gmon.Text(std::string(12, '\0'));
  WriteHistogram(HistogramOf(profile, threshold, columns, binary), gmon);
  WriteArcs(columns, binary, gmon);
  if (gmon.lost() != 0) {
    notify(
        fmt::format("warning: {} samples are left out, as gprof's format holds at most 65535 "
                    "for an address; opreport shows them all",
                    gmon.lost()));
  }
}

}  // namespace op::report
