// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/eventfd.h>

#include <cerrno>

#include "libop/base/error.h"
#include "libop/base/unique_fd.h"

namespace op {

// Lets one thread wake another from poll.
class Doorbell {
 public:
  Doorbell() : fd_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
    if (!fd_) throw SystemError(errno, "cannot make an eventfd");
  }

  // Readable from Ring until Silence.
  int descriptor() const { return fd_.get(); }
  void Ring() const { ::eventfd_write(fd_.get(), 1); }
  void Silence() const {
    eventfd_t rings = 0;
    ::eventfd_read(fd_.get(), &rings);
  }

 private:
  UniqueFd fd_;
};

}  // namespace op
