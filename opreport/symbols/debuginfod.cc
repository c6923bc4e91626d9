// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/symbols/debuginfod.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>

#include <fmt/core.h>

#include "config.h"
#include "libop/base/text.h"
#include "libop/base/unique_fd.h"

#ifdef HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>
#endif

namespace op::report {
namespace {

bool HasServers() {
  const char* const urls = std::getenv("DEBUGINFOD_URLS");
  return urls != nullptr && !Trim(urls).empty();
}

}  // namespace

#ifdef HAVE_DEBUGINFOD
// The library is loaded on first use: with libcurl, it takes longer to link than a report to run.
class Debuginfod::Client {
 public:
  Client()
      : library_(::dlopen("libdebuginfod.so.1", RTLD_NOW)),
        client_(Function<decltype(debuginfod_begin)>("debuginfod_begin")(),
                Function<decltype(debuginfod_end)>("debuginfod_end")) {
    if (!client_) throw Error("its client did not start");
  }

  std::string Fetch(Kind kind, const std::string& build_id) {
    const auto find = Function<decltype(debuginfod_find_debuginfo)>(
        kind == Kind::kExecutable ? "debuginfod_find_executable" : "debuginfod_find_debuginfo");
    char* path = nullptr;
    // A length of 0 says that the ID is in hex.
    const int result =
        find(client_.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path);
    const UniqueFd file(result);
    const std::unique_ptr<char, decltype(&std::free)> owner(path, std::free);
    if (result == -ENOENT) return "";
    if (result < 0) throw SystemError(-result, "a query failed", "check DEBUGINFOD_URLS");
    return path;
  }

 private:
  template <typename Type>
  Type* Function(const char* name) const {
    void* const address = library_ != nullptr ? ::dlsym(library_, name) : nullptr;
    if (address == nullptr) throw Error("libdebuginfod.so.1 cannot be loaded", "install it");
    return reinterpret_cast<Type*>(address);
  }

  void* library_;  // never unloaded, as libcurl may have threads running
  std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client_;
};
#else
class Debuginfod::Client {
 public:
  std::string Fetch(Kind, const std::string&) {
    throw Error("this build has no client", "configure it --with-debuginfod");
  }
};
#endif

Debuginfod::Debuginfod(const Feedback& feedback) : feedback_(feedback), enabled_(HasServers()) {}

Debuginfod::~Debuginfod() = default;

std::string Debuginfod::Fetch(Kind kind, const std::string& build_id) {
  if (!enabled_ || build_id.empty()) return "";
  feedback_.trace("asking debuginfod for " + build_id);
  try {
    if (!client_) client_ = std::make_unique<Client>();
    return client_->Fetch(kind, build_id);
  } catch (const Error& error) {
    // A server that is down would cost its timeout once for each image.
    enabled_ = false;
    feedback_.notify("warning: going on without debuginfod: " + error.Describe());
    return "";
  }
}

}  // namespace op::report
