// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "libop/model/domain_id.h"

namespace op {

struct GuestKernel;

struct Guest {
  std::uint32_t id = 0;  // Xen's, or the pid of its VMM
  std::string name;
  std::string uuid;
  std::string type;
  std::uint32_t vcpus = 0;
  bool id_was_reused = false;     // another guest had this id earlier in the recording
  std::uint32_t incarnation = 0;  // how many of those also had its UUID
  bool is_new = false;            // it has only just been started, and may still be booting
};

// Is told of guests as they come and go.
class GuestListener {
 public:
  virtual ~GuestListener() = default;

  // Comes before anything else that names the guest.
  virtual void OnGuest(const Guest& /*guest*/) {}
  // What its memory shows of its kernel, or why it shows nothing. Its kernel's samples wait for
  // this.
  virtual void OnGuestKernelRead(DomainId /*guest*/,
                                 const std::shared_ptr<const GuestKernel>& /*kernel*/) {}
  virtual void OnGuestGone(DomainId /*guest*/) {}
};

}  // namespace op
