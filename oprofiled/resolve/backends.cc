// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/resolve/backends.h"

#include <algorithm>
#include <vector>

#include "libop/base/text.h"

namespace op {
namespace {

// The number must be followed by `end`, or else the kernel may have cut it short.
std::optional<std::uint32_t> NumberBetween(std::string_view start, std::string_view text,
                                           char end) {
  if (!text.starts_with(start)) return std::nullopt;
  text.remove_prefix(start.size());
  const std::size_t size = text.find(end);
  if (size == std::string_view::npos && end != '\0') return std::nullopt;
  const auto number = ParseNumber<std::uint32_t>(text.substr(0, size));
  return number == 0U ? std::nullopt : number;
}

}  // namespace

std::optional<std::uint32_t> GuestOfKernelThread(std::string_view command) {
  // vif3.0-q0-guest-rx, napi/vif3.0-8193, blkback.3.xvda, and since Linux 4.5 3.xvda-0.
  for (const std::string_view start : {"vif", "napi/vif", "blkback.", ""}) {
    if (const auto id = NumberBetween(start, command, '.')) return id;
  }
  // A pid has at most 7 digits, so these fit in a name.
  for (const std::string_view start : {"vhost-", "kvm-pit/"}) {
    if (const auto id = NumberBetween(start, command, '\0')) return id;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> GuestOfDeviceModel(std::string_view command_line) {
  const std::vector<std::string_view> words = Split(command_line, '\0');
  const auto option = std::ranges::find(words, "-xen-domid");
  if (words.end() - option < 2) return std::nullopt;
  return NumberBetween("", option[1], '\0');
}

}  // namespace op
