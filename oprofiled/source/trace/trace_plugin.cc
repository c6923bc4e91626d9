// SPDX-License-Identifier: GPL-2.0-or-later
// trace.so: loads the BPF programs that follow threads and vCPUs.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <string>

#include "oprofiled/source/bpf_loading.h"
#include "oprofiled/source/trace/bpf_object.h"

namespace op {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): their sizes are those of the compiled programs
alignas(8) constexpr unsigned char kOffCpuObject[] = {
#include "oprofiled/source/trace/off_cpu.bpf.inc"
};
alignas(8) constexpr unsigned char kKvmObject[] = {
#include "oprofiled/source/trace/kvm_trace.bpf.inc"
};
// NOLINTEND(modernize-avoid-c-arrays)

class LoadedObject final : public BpfObject {
 public:
  int Load(File file, Bytes constants, std::span<const MapSize> sizes) override {
    using Code = std::span<const unsigned char>;
    const Code code = file == File::kOffCpu ? Code(kOffCpuObject) : Code(kKvmObject);
    if (const int cause = object_.Open(code)) return cause;
    for (const auto& [map, entries] : sizes)
      bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), map), entries);
    return object_.Load(constants);
  }

  int Attach(const char* name, int event) override {
    bpf_program* const program = bpf_object__find_program_by_name(object_.get(), name);
    bpf_link* const link =
        event < 0 ? bpf_program__attach(program) : bpf_program__attach_perf_event(program, event);
    if (const long cause = libbpf_get_error(link)) {
      if (event >= 0) ::close(event);
      return static_cast<int>(-cause);
    }
    links_.insert_or_assign(name, Link(link, bpf_link__destroy));
    return 0;
  }

  void DetachAll() override { links_.clear(); }

  int OpenIterator(const char* name, int& descriptor) override {
    const auto link = links_.find(name);
    if (link == links_.end()) return ENOENT;
    descriptor = bpf_iter_create(bpf_link__fd(link->second.get()));
    return Cause(descriptor);
  }

  int Set(const char* map, const void* key, const void* value) override {
    return Cause(bpf_map_update_elem(object_.Map(map), key, value, BPF_ANY));
  }
  int Get(const char* map, const void* key, void* value) override {
    return Cause(bpf_map_lookup_elem(object_.Map(map), key, value));
  }
  int Erase(const char* map, const void* key) override {
    return Cause(bpf_map_delete_elem(object_.Map(map), key));
  }
  int NextKey(const char* map, const void* key, void* next) override {
    return Cause(bpf_map_get_next_key(object_.Map(map), key, next));
  }

 private:
  using Link = std::unique_ptr<bpf_link, decltype(&bpf_link__destroy)>;

  static int Cause(int result) { return result < 0 ? errno : 0; }

  BpfLoading object_;
  std::map<std::string, Link> links_;
};

}  // namespace

int OpOpenBpfObject(int interface_version, BpfObject** object) {
  if (interface_version != BpfObject::kInterfaceVersion) return EPROTO;
  *object = new LoadedObject();
  return 0;
}

}  // namespace op
