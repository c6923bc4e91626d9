// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/losses.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/session/ledger.h"
#include "opreport/select/paths.h"

namespace op::report {
namespace {

using Tally = std::map<std::string, std::uint64_t>;

std::string Describe(const Tally& tally) {
  Words parts;
  for (const auto& [cause, amount] : tally) {
    if (amount != 0) parts.push_back(fmt::format("{}: {}", cause, amount));
  }
  return Join(parts, ", ");
}

const char* OverflowRemedy(const Ledger::Account& account) {
  if (account.source != "perf") return "; record with a higher event count";
  return account.whole_stacks + account.cut_stacks != 0
             ? "; record with --unwind=fp, larger buffers or a lower rate"
             : "; record with larger buffers or a lower rate";
}

void ReportLedger(const Ledger& ledger, const Notify& notify) {
  for (const Ledger::Account& account : ledger.accounts) {
    const std::string whose = fmt::format("{} ({} source)", account.domain, account.source);
    Tally lost;
    for (const auto& [cause, amount] : account.lost) lost[cause] = amount.samples;
    if (const std::uint64_t total = Total(account.lost).samples; total != 0) {
      notify(fmt::format("warning: {} of {} samples of {} were lost ({}){}", total,
                         account.received.samples, whose, Describe(lost),
                         lost.contains("buffer-overflow") ? OverflowRemedy(account) : ""));
    }
    Tally gaps, blanks;
    for (const auto& [cause, times] : account.incidents) {
      (cause == "stack-torn" || cause == "task-not-found" ? blanks : gaps)[cause] = times;
    }
    if (const std::string causes = Describe(gaps); !causes.empty()) {
      notify(fmt::format("warning: samples of {} may be missing (times that each cause arose: {})",
                         whose, causes));
    }
    if (const std::string causes = Describe(blanks); !causes.empty()) {
      notify(fmt::format("warning: some observations of {} lack their process or callers ({})",
                         whose, causes));
    }
  }
}

bool IsThrottleMark(const std::string& file) { return BaseName(DirName(file)) == "throttled"; }

// The driver's other counters, such as samples with no mapping, rise in every healthy session.
bool IsLossCounter(std::string_view name) {
  return name == "event_lost_overflow" || name == "sample_lost_overflow" ||
         name.starts_with("lost_");
}

void ReportCounters(const SessionPaths& session, const Notify& notify) {
  auto [received, lost, throttled] = ReadDriverCounters(session);
  std::erase_if(lost, [](const auto& counter) { return !IsLossCounter(counter.first); });
  std::uint64_t total = 0;
  for (const auto& [name, amount] : lost) total += amount;
  if (total != 0) {
    notify(
        fmt::format("warning: {} samples were lost ({}); record with larger buffers or a higher "
                    "event count",
                    total, Describe(lost)));
  }
  if (!throttled.empty()) {
    notify(
        fmt::format("warning: the kernel throttled {}, so samples are missing; record with a "
                    "higher event count",
                    Join(throttled, ", ")));
  }
}

void ReportSilentGuests(const Session& session, const Manifest& manifest, const Notify& notify) {
  for (const Manifest::Domain& domain : manifest.domains) {
    if (domain.id == 0) continue;  // its rows have the names of its own images
    const std::string prefix = fmt::format("domain{}-", domain.id);
    const auto is_its_row = [&](const Session::Entry& entry) {
      const std::string_view row = BaseName(entry.path.image.name);
      const std::string_view suffix = row.substr(std::min(row.find('@'), row.size()));
      return row.starts_with(prefix) && suffix == domain.suffix;
    };
    if (std::ranges::none_of(session.entries(), is_its_row)) {
      notify(fmt::format("warning: domain {}{} ({}) was profiled but gave no sample", domain.id,
                         domain.suffix, domain.name));
    }
  }
}

}  // namespace

DriverCounters ReadDriverCounters(const SessionPaths& session) {
  DriverCounters counters;
  const auto add = [&](const std::string& file) {
    const std::string name(BaseName(file));
    const std::uint64_t amount = ParseNumber(Trim(TryReadFile(file).value_or(""))).value_or(0);
    if (IsThrottleMark(file)) {
      counters.throttled.push_back(name);
    } else if (name == "sample_received" || name == "total_samples") {
      counters.received = counters.received.value_or(0) + amount;
    } else if (IsLossCounter(name) || name.starts_with("sample_")) {
      counters.lost[name] += amount;
    }
  };
  WalkFiles(session.stats().string(), add, [](const std::string&) {});
  std::ranges::sort(counters.throttled);
  return counters;
}

Words LossCounterFiles(const SessionPaths& session) {
  Words files;
  const auto add = [&](const std::string& file) {
    const std::string_view name = BaseName(file);
    if (IsLossCounter(name) || name == "total_samples" || IsThrottleMark(file)) {
      files.push_back(file);
    }
  };
  WalkFiles(session.stats().string(), add, [](const std::string&) {});
  std::ranges::sort(files);
  return files;
}

void ReportCutStacks(const Session& session, const Notify& notify) {
  for (const Ledger ledger = session.ledger().value_or(Ledger());
       const Ledger::Account& account : ledger.accounts) {
    if (account.cut_stacks == 0) continue;
    const std::uint64_t all = account.whole_stacks + account.cut_stacks;
    notify(fmt::format(
        "{} of all {} stacks recorded for {} ({:.1f}%) were cut short, by --callgraph's "
        "depth, their size, or code with no .eh_frame.",
        account.cut_stacks, all, account.domain,
        100 * static_cast<double>(account.cut_stacks) / static_cast<double>(all)));
  }
}

void ReportMissingCallers(const std::deque<Session>& sessions, CallersAs needed,
                          const Notify& notify) {
  bool has_stacks = false, has_arcs = false;
  for (const Session& session : sessions) {
    ReportCutStacks(session, notify);
    has_stacks |= Exists(session.paths().stacks().string());
    has_arcs |= std::ranges::any_of(session.entries(), [](const Session::Entry& entry) {
      return entry.path.callee.has_value();
    });
  }
  if (!has_stacks && !has_arcs) {
    notify("No callers were recorded: that takes operf -g, or a daemon started with --callgraph.");
  } else if (!has_stacks && needed == CallersAs::kStacks) {
    notify("The session has no stacks, only pairs of caller and callee: opreport -c shows those.");
  }
}

void ReportLosses(const Session& session, const Notify& notify) {
  if (const std::optional<Ledger>& ledger = session.ledger()) {
    ReportLedger(*ledger, notify);
  } else {
    ReportCounters(session.paths(), notify);
  }
  if (const auto& manifest = session.manifest()) ReportSilentGuests(session, *manifest, notify);
}

}  // namespace op::report
