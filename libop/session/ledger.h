// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "libop/model/cause.h"
#include "libop/model/domain_id.h"
#include "libop/session/layout.h"

namespace op {

// An observation of a polled vCPU stands for several samples. Elsewhere the two are equal.
struct Amount {
  std::uint64_t observations = 0;
  std::uint64_t samples = 0;

  Amount& operator+=(const Amount& other) {
    observations += other.observations;
    samples += other.samples;
    return *this;
  }
  bool operator==(const Amount&) const = default;
};

// What became of every observation: received = stored + filtered + lost, in each account.
struct Ledger {
  // By the names of kCauses, or those of a later release.
  using ByCause = std::map<std::string, Amount>;

  struct Account {
    std::string source;
    DomainId domain;
    Amount received;
    Amount stored;
    ByCause filtered;  // left out because the user asked for that
    ByCause lost;
    // Trouble that loses an unknown number of samples, or none, by the number of times it arose.
    std::map<std::string, std::uint64_t> incidents;
    // Of a guest's samples, and of the host's that were unwound from a copy of their stack.
    std::uint64_t whole_stacks = 0;
    std::uint64_t cut_stacks = 0;
    // Over a guest's observations. The more unequal their weights, the less they tell.
    std::uint64_t squared_weights = 0;

    // For samples that were received, and will not be stored.
    void LeaveOut(Cause cause, const Amount& amount);
    void Note(Cause cause, std::uint64_t times = 1, std::string_view event = "");
    Account& operator+=(const Account& other);
    bool operator==(const Account&) const = default;
  };

  std::vector<Account> accounts;

  bool operator==(const Ledger&) const = default;
};

Amount Total(const Ledger::ByCause& causes);

// Nothing if the session has no ledger. Throws Error if it is damaged.
std::optional<Ledger> ReadLedger(const SessionPaths& session);
Ledger ParseLedger(std::string_view text, const fs::path& path);
std::string FormatLedger(const Ledger& ledger);

}  // namespace op
