// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/perf/cpus.h"

#include <algorithm>
#include <set>

#include <boost/filesystem/directory.hpp>
#include <boost/filesystem/operations.hpp>
#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {

std::optional<std::vector<std::uint32_t>> ParseCpuList(std::string_view text) {
  std::set<std::uint32_t> cpus;
  for (const std::string& range : SplitList(text)) {
    const std::vector<std::string_view> ends = Split(range, '-');
    const auto first = ParseNumber<std::uint16_t>(ends.front());
    const auto last = ParseNumber<std::uint16_t>(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last) return std::nullopt;
    for (std::uint32_t cpu = *first; cpu <= *last; ++cpu) cpus.insert(cpu);
  }
  return std::vector(cpus.begin(), cpus.end());
}

std::vector<std::uint32_t> OnlineCpus() {
  constexpr const char* kPath = "/sys/devices/system/cpu/online";
  if (auto cpus = ParseCpuList(ReadFile(kPath))) return *cpus;
  throw Error(fmt::format("{} is not a list of CPUs", kPath));
}

CoreKinds::CoreKinds(const fs::path& devices) {
  unsigned kinds = 0;
  boost::system::error_code ignored;
  for (const fs::directory_entry& device : fs::directory_iterator(devices, ignored)) {
    // Only a core PMU has "cpus". The others have "cpumask".
    const std::optional<std::string> list = TryReadFile(device.path() / "cpus");
    const auto type =
        ParseNumber<std::uint32_t>(Trim(TryReadFile(device.path() / "type").value_or("")));
    if (!list || !type) continue;
    ++kinds;
    for (const std::uint32_t cpu : ParseCpuList(*list).value_or(std::vector<std::uint32_t>())) {
      pmus_[cpu] = {*type, device.path().filename().string().starts_with("cpu_")};
    }
  }
  if (kinds < 2) pmus_.clear();
}

void CoreKinds::Direct(perf_event_attr& attributes, std::uint32_t cpu) const {
  const auto found = pmus_.find(cpu);
  if (found == pmus_.end()) return;
  const Pmu& pmu = found->second;
  // On Arm, the kernel offers a generic event to each PMU until one serves that CPU.
  if (attributes.type == PERF_TYPE_HARDWARE && pmu.is_x86) {
    attributes.config |= std::uint64_t{pmu.type} << 32;
  } else if (attributes.type == PERF_TYPE_RAW) {
    attributes.type = pmu.type;
  }
}

}  // namespace op
