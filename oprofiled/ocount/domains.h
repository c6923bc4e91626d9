// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/events/catalog.h"
#include "libop/table/table.h"

namespace op {

// A count, or a time in nanoseconds.
struct Figure {
  std::uint64_t value = 0;
  bool is_estimate = false;
  std::optional<std::uint64_t> error;  // either way, with 95% confidence, where that can be told
  std::optional<double> coverage = 1;  // the part of the time, or of the samples, that it rests on
};

// What one domain has had in one interval. A figure that nothing could measure is absent.
struct DomainUsage {
  std::uint32_t id = 0;
  std::string name;
  std::uint32_t vcpus = 0;
  std::uint64_t running = 0;  // nanoseconds on a CPU, over all vCPUs
  std::optional<Figure> waiting;
  std::vector<std::optional<Figure>> counts;  // one for each event
};

// Measures the domains of a list, as they come and go.
class DomainMeter {
 public:
  virtual ~DomainMeter() = default;

  virtual void Start() {}
  // Does what is due, and returns how long it may be left alone unless a descriptor is readable.
  virtual std::chrono::nanoseconds Step() = 0;
  virtual std::vector<int> WakeupDescriptors() const { return {}; }
  // All since the last call, with the domains that have ended meanwhile. The first sets the zero.
  virtual std::vector<DomainUsage> Take() = 0;
  // What the user should know of the whole run.
  virtual std::vector<std::string> Warnings() const { return {}; }
};

// The output of ocount --domains.
class DomainReport {
 public:
  // `labels` are the events as the user gave them.
  DomainReport(TableFormat format, std::vector<std::string> labels,
               const std::vector<Event>& events, const EventCatalog& catalog);

  std::string Table(std::vector<DomainUsage> domains, std::chrono::system_clock::time_point end,
                    std::chrono::nanoseconds length);

 private:
  // Two events that make a ratio, by index.
  struct Pair {
    std::size_t first;
    std::size_t second;
  };

  static std::optional<Pair> FindPair(const std::vector<Event>& events, const EventCatalog& catalog,
                                      const char* first, const char* second);
  static Cell Ratio(const DomainUsage& domain, const std::optional<Pair>& pair, bool is_share);
  std::vector<std::string> Columns() const;
  TableRow TextRow(const DomainUsage& domain) const;
  TableRow DataRow(const DomainUsage& domain) const;

  bool is_text_;
  std::vector<std::string> labels_;
  std::optional<Pair> ipc_;
  std::optional<Pair> l3_;
  TableWriter writer_;
};

}  // namespace op
