// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/mapping.h"

#include <sys/mman.h>

#include <cerrno>

#include "libop/base/error.h"

namespace op {

Mapping::Mapping(int fd, std::size_t size, int protection) {
  void* base = ::mmap(nullptr, size, protection, MAP_SHARED, fd, 0);
  if (base == MAP_FAILED) throw SystemError(errno, "cannot map memory");
  bytes_ = {static_cast<std::byte*>(base), size};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

}  // namespace op
