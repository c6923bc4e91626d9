// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/session/settings.h"

#include <algorithm>
#include <array>
#include <cctype>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

// In the order of SourceChoice.
constexpr std::array<std::string_view, 6> kSourceNames = {"auto",     "perf", "poll",
                                                          "xenoprof", "vpmu", "kvm-exit"};

void RequireValue(std::string_view option, std::string_view value) {
  if (value.empty()) {
    throw Error(fmt::format("No value given for option {}", option),
                fmt::format("write {}=VALUE", option));
  }
}

}  // namespace

SourceChoice ParseSourceChoice(std::string_view name) {
  const auto* const found = std::ranges::find(kSourceNames, name);
  if (found == kSourceNames.end()) {
    throw Error(fmt::format("there is no source \"{}\"", name),
                "use auto, perf, poll, xenoprof, vpmu or kvm-exit");
  }
  return static_cast<SourceChoice>(found - kSourceNames.begin());
}

std::string_view SourceChoiceName(SourceChoice source) {
  return kSourceNames.at(static_cast<std::size_t>(source));
}

std::uint32_t ParseSetting(std::string_view option, std::string_view value, Limits limits) {
  RequireValue(option, value);
  const auto number = ParseNumber<std::uint32_t>(value, 0);
  if (!number || *number < limits.least || *number > limits.most) {
    throw Error(fmt::format("Argument for {}, {}, is not a valid number.", option, value),
                fmt::format("give one from {} to {}", limits.least, limits.most));
  }
  return *number;
}

std::string CheckedText(std::string_view option, std::string_view value) {
  constexpr std::string_view kPunctuation = "-_:,./+@~=%# ";
  RequireValue(option, value);
  const bool plain = std::ranges::all_of(value, [&](char c) {
    const auto byte = static_cast<unsigned char>(c);
    return byte >= 0x80 || std::isalnum(byte) != 0 || kPunctuation.find(c) != std::string::npos;
  });
  if (!plain) {
    throw Error(fmt::format("Argument for {}, {}, is not valid argument.", option, value),
                fmt::format("use only letters, digits and \"{}\"", kPunctuation));
  }
  return std::string(value);
}

}  // namespace op
