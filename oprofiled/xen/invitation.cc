// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/xen/invitation.h"

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op::active {
namespace {

constexpr std::string_view kHeading = "oprofile-ng invitation 1";

}  // namespace

std::string Format(const Invitation& invitation) {
  const Manifest::Domain& guest = invitation.guest;
  std::string text =
      fmt::format("{}\nid {}\nname {}\nuuid {}\ntype {}\nvcpus {}\ncpu-type {}\ncallgraph {}\n",
                  kHeading, guest.id, Printable(guest.name), guest.uuid, guest.type, guest.vcpus,
                  invitation.cpu_type, invitation.callgraph_depth);
  for (const auto& [counter, event] : invitation.events) {
    text += fmt::format("event {} {}\n", counter, event);
  }
  return text;
}

Invitation ParseInvitation(std::string_view text) {
  const std::vector<std::string_view> lines = SplitLines(text);
  if (lines.empty() || lines.front() != kHeading) {
    throw Error("dom0's invitation to be an active domain cannot be read",
                "use the same release of oprofile-ng in dom0 and here");
  }
  Invitation invitation;
  for (const std::string_view line : lines) {
    const auto [key, value] = SplitFirstWord(line);
    const std::uint32_t number = ParseNumber<std::uint32_t>(value).value_or(0);
    if (key == "id") invitation.guest.id = number;
    if (key == "name") invitation.guest.name = value;
    if (key == "uuid") invitation.guest.uuid = value;
    if (key == "type") invitation.guest.type = value;
    if (key == "vcpus") invitation.guest.vcpus = number;
    if (key == "cpu-type") invitation.cpu_type = value;
    if (key == "callgraph") invitation.callgraph_depth = number;
    if (key != "event") continue;
    const auto [counter, event] = SplitFirstWord(value);
    invitation.events[ParseNumber<std::uint32_t>(counter).value_or(0)] = event;
  }
  return invitation;
}

std::string NewToken() {
  return std::to_string(std::chrono::steady_clock::now().time_since_epoch().count());
}

std::pair<std::string_view, std::string_view> SplitFirstWord(std::string_view text) {
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) return {text, ""};
  return {text.substr(0, space), text.substr(space + 1)};
}

}  // namespace op::active
