// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/ledger.h"

#include <nlohmann/json.hpp>

#include "libop/session/side_file.h"

namespace op {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Amount, observations, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Ledger::Account, source, domain, received, stored,
                                                filtered, lost, incidents, whole_stacks, cut_stacks,
                                                squared_weights)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ledger, accounts)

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
