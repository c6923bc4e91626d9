// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/ledger.h"

#include <nlohmann/json.hpp>

#include "libop/session/side_file.h"

namespace op {

// NOLINTBEGIN(readability-identifier-naming): the library looks for these names.
void to_json(nlohmann::json& json, const DomainId& domain) { json = domain.Label(); }
void from_json(const nlohmann::json& json, DomainId& domain) {
  const std::optional<DomainId> parsed = DomainId::Parse(json.get<std::string>());
  if (!parsed) throw nlohmann::json::other_error::create(0, "a domain has no valid label", &json);
  domain = *parsed;
}
// NOLINTEND(readability-identifier-naming)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Amount, observations, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Ledger::Account, source, domain, received, stored,
                                                filtered, lost, incidents, whole_stacks, cut_stacks,
                                                squared_weights)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ledger, accounts)

void Ledger::Account::LeaveOut(Cause cause, const Amount& amount) {
  (cause.effect() == Effect::kFiltered ? filtered : lost)[std::string(cause.name())] += amount;
}

void Ledger::Account::Note(Cause cause, std::uint64_t times, std::string_view event) {
  if (times != 0) incidents[cause.NameFor(event)] += times;
}

Ledger::Account& Ledger::Account::operator+=(const Account& other) {
  received += other.received;
  stored += other.stored;
  whole_stacks += other.whole_stacks;
  cut_stacks += other.cut_stacks;
  squared_weights += other.squared_weights;
  for (const auto& [cause, amount] : other.filtered) filtered[cause] += amount;
  for (const auto& [cause, amount] : other.lost) lost[cause] += amount;
  for (const auto& [what, times] : other.incidents) incidents[what] += times;
  return *this;
}

Amount Total(const Ledger::ByCause& causes) {
  Amount total;
  for (const auto& [cause, amount] : causes) total += amount;
  return total;
}

std::optional<Ledger> ReadLedger(const SessionPaths& session) {
  const std::optional<std::string> text = ReadJsonText(session.ledger());
  return text ? std::optional(ParseLedger(*text, session.ledger())) : std::nullopt;
}

Ledger ParseLedger(std::string_view text, const fs::path& path) {
  Ledger ledger;
  ParseSideFile(text, path, [&](const nlohmann::json& json) { ledger = json.get<Ledger>(); });
  return ledger;
}

std::string FormatLedger(const Ledger& ledger) { return FormatSideFile(ledger); }

}  // namespace op
