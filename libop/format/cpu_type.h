// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "libop/format/sample_header.h"

namespace op {

// A family of processors that share their events.
struct CpuType {
  // In a header, a number that OProfile refuses rather than takes for some other processor.
  static constexpr std::uint32_t kNoNumber = 0xffffffff;

  std::string_view name;       // as in /dev/oprofile/cpu_type
  std::string_view long_name;  // follows "CPU:" in a report
  std::uint32_t number_09x;    // in headers of versions 0x11 and 0x12
  std::uint32_t number_1x;     // in headers of version 0x13
  unsigned counters;
};

inline constexpr std::string_view kTimerCpuType = "timer";
// Any processor that has counters but no type of its own.
inline constexpr std::string_view kGenericCpuType = "generic";

std::span<const CpuType> AllCpuTypes();

// These return nullptr for an unknown name or number.
const CpuType* FindCpuType(std::string_view name);
const CpuType* FindCpuType(FileVersion version, std::uint32_t number);

// The type's own number if every release that reads `version` knows it, else that of its vendor's
// catch-all type, else kNoNumber. The manifest has the true type.
std::uint32_t HeaderCpuNumber(std::string_view cpu_type, FileVersion version);

}  // namespace op
