// SPDX-License-Identifier: GPL-2.0-or-later
#include <cerrno>
#include <cstdlib>

#include "oprofiled/xen/xen_store.h"

extern "C" {
#include <xenstore.h>
}

namespace op {
namespace {

int CauseUnless(bool succeeded) {
  if (succeeded) return 0;
  return errno != 0 ? errno : EIO;
}

class Connection final : public XenStore {
 public:
  explicit Connection(xs_handle* handle) : handle_(handle, xs_close) {}

  std::optional<std::string> Read(const std::string& path) override {
    unsigned length = 0;
    const std::unique_ptr<void, decltype(&std::free)> value(
        xs_read(handle_.get(), XBT_NULL, path.c_str(), &length), std::free);
    if (!value) return std::nullopt;
    return std::string(static_cast<const char*>(value.get()), length);
  }
  int Write(const std::string& path, const std::string& value) override {
    return CauseUnless(xs_write(handle_.get(), XBT_NULL, path.c_str(), value.data(),
                                static_cast<unsigned>(value.size())));
  }
  void Remove(const std::string& path) override { xs_rm(handle_.get(), XBT_NULL, path.c_str()); }

  int Watch(const std::string& path) override {
    return CauseUnless(xs_watch(handle_.get(), path.c_str(), "oprofile"));
  }
  int descriptor() override { return xs_fileno(handle_.get()); }
  void ForgetChanges() override {
    while (char** const change = xs_check_watch(handle_.get())) std::free(change);
  }

 private:
  std::unique_ptr<xs_handle, decltype(&xs_close)> handle_;
};

}  // namespace

int OpOpenXenStore(int interface_version, XenStore** store) {
  if (interface_version != XenStore::kInterfaceVersion) return EPROTO;
  xs_handle* const handle = xs_open(0);
  if (handle != nullptr) *store = std::make_unique<Connection>(handle).release();
  return CauseUnless(handle != nullptr);
}

}  // namespace op
