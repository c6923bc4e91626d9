// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>
#include <optional>
#include <string>

namespace op {

// The store that dom0 and its guests share. It is a plug-in of its own, so that a guest needs no
// libxenctrl. A method that returns int gives 0 or an errno value.
class XenStore {
 public:
  // Raised with any change to this class.
  static constexpr int kInterfaceVersion = 1;

  virtual ~XenStore() = default;

  virtual std::optional<std::string> Read(const std::string& path) = 0;
  virtual int Write(const std::string& path, const std::string& value) = 0;
  virtual void Remove(const std::string& path) = 0;

  // From then on, descriptor() is readable after a change there, until the next ForgetChanges.
  virtual int Watch(const std::string& path) = 0;
  virtual int descriptor() = 0;
  virtual void ForgetChanges() = 0;
};

extern "C" int OpOpenXenStore(int interface_version, XenStore** store);

// Throws Error.
std::unique_ptr<XenStore> LoadXenStore();

}  // namespace op
