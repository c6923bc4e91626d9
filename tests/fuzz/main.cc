// SPDX-License-Identifier: GPL-2.0-or-later
// libFuzzer's entry. OP_FUZZ_TARGET names the target; without it, the program lists them. The first
// argument is the folder of inputs, which gets the target's seeds.
#include <cstdio>
#include <cstdlib>

#include <boost/filesystem/operations.hpp>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "tests/fuzz/targets.h"

namespace {

op::testing::FuzzTarget ChooseTarget() {
  const char* const wanted = std::getenv("OP_FUZZ_TARGET");
  for (const op::testing::FuzzTarget& target : op::testing::AllFuzzTargets()) {
    if (wanted == nullptr) std::puts(target.name);
    if (wanted != nullptr && std::string_view(wanted) == target.name) return target;
  }
  std::exit(wanted == nullptr ? 0 : 1);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  int number = 0;
  for (const std::string& seed : ChooseTarget().seeds()) {
    if (*argc > 1 && op::fs::is_directory((*argv)[1])) {
      op::ReplaceFile(op::fs::path((*argv)[1]) / ("seed-" + std::to_string(++number)), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const op::testing::FuzzTarget target = ChooseTarget();
  try {
    target.run({data, size});
  } catch (const op::Error&) {
    return 0;
  }
  return 0;
}
