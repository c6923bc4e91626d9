// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/support/scratch.h"

#include <boost/filesystem/operations.hpp>

#include "libop/base/error.h"

namespace op::testing {

ScratchDir::ScratchDir()
    : path_(fs::canonical(fs::temp_directory_path()) / fs::unique_path("optest-%%%%%%%%%%%%")) {
  MakeDirectories(path_);
}

ScratchDir::~ScratchDir() {
  boost::system::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchDir::Write(const fs::path& relative, std::string_view contents) const {
  fs::path file = path_ / relative;
  MakeDirectories(file.parent_path());
  ReplaceFile(file, contents);
  return file;
}

std::string ErrorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.Describe();
  }
  return "no error";
}

}  // namespace op::testing
