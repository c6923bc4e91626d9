// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/losses.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/session/ledger.h"
#include "opreport/select/paths.h"
#include "opreport/select/precision.h"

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

double Percent(std::uint64_t part, std::uint64_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
}

std::string Title(const Domain& domain) { return domain.name.empty() ? domain.label : domain.name; }

void ReportFewObservations(const Ledger::Account& account, const std::string& whose,
                           const Notify& notify) {
  constexpr double kNotablePoints = 2;
  const auto [observations, samples] = account.stored;
  if (samples < 2 * observations || observations == 0) return;
  Precision precision;
  precision.Add(account);
  const double points = 100 * precision.ErrorOf(samples / 2) / static_cast<double>(samples);
  if (points < kNotablePoints) return;
  notify(fmt::format(
      "warning: the {} samples of {} rest on {} observations, so a share of them can be off by "
      "{:.0f} points; record for longer{}",
      samples, whose, observations, std::min(points, 100.0),
      account.source == "poll" ? ", or with a higher --domain-hz or --domain-budget" : ""));
}

std::string_view WhyStacksAreCut(const Session& session, const Ledger::Account& account) {
  if (account.domain == Domain::kHostLabel) {
    return "by --callgraph's depth, their size, or code with no .eh_frame";
  }
  if (session.is_kvm_host()) return "as KVM's guests get no callers";
  if (account.source == "vpmu") return "as vpmu gives guests no callers";
  return "by --callgraph's depth, code with no frame pointers, or a change while they were read";
}

void ReportAccount(const Ledger::Account& account, const Domain& domain, const Notify& notify) {
  const std::string whose = fmt::format("{} ({} source)", Title(domain), account.source);
  Tally lost;
  for (const auto& [cause, amount] : account.lost) lost[cause] = amount.samples;
  if (const std::uint64_t total = Total(account.lost).samples; total != 0) {
    notify(fmt::format("warning: {} of {} samples of {} were lost ({}){}", total,
                       account.received.samples, whose, Describe(lost),
                       lost.contains("buffer-overflow") ? OverflowRemedy(account) : ""));
  }
  Tally gaps = account.incidents;
  // These cost no sample. A torn stack is reported with the others that were cut short.
  for (const char* const harmless : {"stack-torn", "mode-corrected"}) gaps.erase(harmless);
  if (const auto taskless = gaps.extract("task-not-found")) {
    const double percent = Percent(taskless.mapped(), account.received.observations);
    if (percent >= 1) {
      notify(fmt::format("warning: {:.0f}% of the observations of {} lack their process", percent,
                         whose));
    }
  }
  if (const std::string causes = Describe(gaps); !causes.empty()) {
    notify(fmt::format("warning: samples of {} may be missing (times that each cause arose: {})",
                       whose, causes));
  }
  ReportFewObservations(account, whose, notify);
}

// Under Xen, a domain's CPUs are not the machine's, and each source knows only one of the two.
void ReportMeaningOfCpus(const Session& session, const Notify& notify) {
  const auto has_cpu = [](const Session::Entry& entry) { return entry.path.cpu.has_value(); };
  if (std::ranges::none_of(session.entries(), has_cpu)) return;
  const Words sources = session.Sources();
  if (std::ranges::count(sources, "xenoprof") != 0) {
    notify("In xenoprof's samples, cpu:N is each domain's own vCPU N, and no physical CPU.");
  }
  if (std::ranges::count(sources, "poll") != 0) {
    notify(
        "In the timer's samples, cpu:N is dom0's vCPU N for dom0, but the physical CPU N for "
        "guests. "
        "Choose a domain with domain: to keep the two apart.");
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

void ReportSilentGuests(const SessionSet& sessions, const Session& session,
                        const Manifest& manifest, const Notify& notify) {
  for (const Manifest::Domain& domain : manifest.domains) {
    if (domain.id == 0) continue;  // its rows have the names of its own images
    if (!sessions.Wants(Domain::Of(domain))) continue;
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

void ReportCutStacks(const SessionSet& sessions, const Notify& notify) {
  for (const Session& session : sessions.all()) {
    for (const Ledger ledger = session.ledger().value_or(Ledger());
         const Ledger::Account& account : ledger.accounts) {
      const Domain domain = session.DomainCalled(account.domain);
      if (account.cut_stacks == 0 || !sessions.Wants(domain)) continue;
      const std::uint64_t all = account.whole_stacks + account.cut_stacks;
      notify(fmt::format("{} of all {} stacks recorded for {} ({:.1f}%) were cut short, {}.",
                         account.cut_stacks, all, Title(domain), Percent(account.cut_stacks, all),
                         WhyStacksAreCut(session, account)));
    }
  }
}

void ReportMissingCallers(const SessionSet& sessions, CallersAs needed, const Notify& notify) {
  ReportCutStacks(sessions, notify);
  bool has_stacks = false, has_arcs = false;
  for (const Session& session : sessions.all()) {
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

void ReportLosses(const SessionSet& sessions, const Session& session, const Notify& notify) {
  if (const std::optional<Ledger>& ledger = session.ledger()) {
    for (const Ledger::Account& account : ledger->accounts) {
      const Domain domain = session.DomainCalled(account.domain);
      // A loss in the host's buffers may have been a guest's sample, unless guests were polled.
      const bool is_shared = account.domain == Domain::kHostLabel &&
                             (session.is_kvm_host() || SeesXen(account.source));
      if (is_shared || sessions.Wants(domain)) ReportAccount(account, domain, notify);
    }
  } else {
    ReportCounters(session.paths(), notify);
  }
  if (const auto& manifest = session.manifest()) {
    ReportSilentGuests(sessions, session, *manifest, notify);
  }
  ReportMeaningOfCpus(session, notify);
}

}  // namespace op::report
