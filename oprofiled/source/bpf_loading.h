// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <bpf/libbpf.h>

#include <memory>
#include <span>

#include "libop/base/bytes.h"

namespace op {

// What the plug-ins with compiled BPF programs share. Methods give 0 or an errno value.
class BpfLoading {
 public:
  int Open(std::span<const unsigned char> code) {
    libbpf_set_print(nullptr);
    bpf_object* const opened = bpf_object__open_mem(code.data(), code.size(), nullptr);
    if (const long cause = libbpf_get_error(opened)) return static_cast<int>(-cause);
    object_.reset(opened);
    return 0;
  }
  int Load(Bytes constants) {
    bpf_map* const read_only = bpf_object__find_map_by_name(get(), ".rodata");
    if (const int cause = bpf_map__set_initial_value(read_only, constants.data(), constants.size()))
      return -cause;
    return -bpf_object__load(get());
  }

  bpf_object* get() const { return object_.get(); }
  int Map(const char* name) const { return bpf_object__find_map_fd_by_name(get(), name); }

 private:
  std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object_{nullptr, bpf_object__close};
};

}  // namespace op
