// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "libop/session/manifest.h"

// How dom0 and an active guest agree, through four keys in the guest's own part of xenstore.
namespace op::active {

// From dom0, for as long as its daemon runs.
inline constexpr const char* kInvitationKey = "data/oprofile/invitation";
// From the guest, for as long as its daemon runs: "KIND TOKEN", with a new token for each daemon.
inline constexpr const char* kMemberKey = "data/oprofile/member";
// From dom0: "TOKEN ORDER", with a new token each time.
inline constexpr const char* kOrderKey = "data/oprofile/order";
// From the guest: the order's token, and kDone or the reason why not.
inline constexpr const char* kAnswerKey = "data/oprofile/answer";

inline constexpr std::string_view kPerfKind = "perf";
inline constexpr std::string_view kXenoprofKind = "xenoprof";

// Xen keeps for ever a domain that was listed and never joined. So only one that has prepared, by
// taking its rings, is listed.
inline constexpr std::string_view kPrepare = "prepare";
inline constexpr std::string_view kRun = "run";
// Stop, write the samples, and give the rings back.
inline constexpr std::string_view kWait = "wait";
inline constexpr std::string_view kDone = "done";

// How long each side waits for the other.
inline constexpr std::chrono::seconds kPatience(15);

struct Invitation {
  Manifest::Domain guest;
  // What xenoprof counts, if dom0 uses it.
  std::string cpu_type;
  std::map<std::uint32_t, std::string> events;  // specifications, by counter
  std::uint32_t callgraph_depth = 0;

  bool operator==(const Invitation&) const = default;
};

std::string Format(const Invitation& invitation);
// Throws Error.
Invitation ParseInvitation(std::string_view text);

// One that no earlier call on this machine has given.
std::string NewToken();
// "FIRST REST".
std::pair<std::string_view, std::string_view> SplitFirstWord(std::string_view text);

}  // namespace op::active
