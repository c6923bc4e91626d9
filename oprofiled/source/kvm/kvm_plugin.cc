// SPDX-License-Identifier: GPL-2.0-or-later
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <cerrno>
#include <map>

#include "libop/base/unique_fd.h"
#include "oprofiled/source/bpf_loading.h"
#include "oprofiled/source/kvm/vcpu_program.h"

namespace op {
namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): its size is that of the compiled program
alignas(8) constexpr unsigned char kVcpuObject[] = {
#include "oprofiled/source/kvm/vcpu.bpf.inc"
};

class LoadedVcpuProgram final : public VcpuProgram {
 public:
  int Load(const OpKvmHost& host) override {
    const int cause = object_.Open(kVcpuObject);
    return cause != 0 ? cause : object_.Load(std::as_bytes(std::span(&host, 1)));
  }

  int SetOutput(std::uint32_t cpu, int descriptor) override {
    return -bpf_map_update_elem(object_.Map("outputs"), &cpu, &descriptor, BPF_ANY);
  }

  int Attach(std::uint32_t cpu, std::uint32_t index, int descriptor) override {
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.perf_event.bpf_cookie = index;
    const int link =
        bpf_link_create(bpf_program__fd(bpf_object__next_program(object_.get(), nullptr)),
                        descriptor, BPF_PERF_EVENT, &options);
    if (link < 0) return errno;
    links_[{cpu, index}] = UniqueFd(link);
    return 0;
  }

  int SetGuest(std::uint32_t pid, const OpKvmGuest& guest) override {
    const OpKvmMemory none{};
    bpf_map_update_elem(object_.Map("listings"), &pid, &none, BPF_NOEXIST);
    return bpf_map_update_elem(object_.Map("guests"), &pid, &guest, BPF_ANY) == 0 ? 0 : errno;
  }

  void RemoveGuest(std::uint32_t pid) override {
    for (const char* const name : {"guests", "listings"})
      bpf_map_delete_elem(object_.Map(name), &pid);
  }

  int ReadSlots(std::uint32_t pid, OpKvmMemory& memory) override {
    return bpf_map_lookup_elem(object_.Map("listings"), &pid, &memory) == 0 ? 0 : errno;
  }

 private:
  BpfLoading object_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, UniqueFd> links_;
};

}  // namespace

int OpOpenVcpuProgram(int interface_version, VcpuProgram** program) {
  if (interface_version != VcpuProgram::kInterfaceVersion) return EPROTO;
  *program = new LoadedVcpuProgram();
  return 0;
}

}  // namespace op
