// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "libop/base/files.h"

namespace op::testing {

// A temporary folder, removed with all that is in it.
class ScratchDir {
 public:
  ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const fs::path& path() const { return path_; }
  // Writes a file, and the folders above it.
  fs::path Write(const fs::path& relative, std::string_view contents) const;

 private:
  fs::path path_;
};

// The description of the op::Error that `action` throws, or "no error".
std::string ErrorOf(const std::function<void()>& action);

}  // namespace op::testing
