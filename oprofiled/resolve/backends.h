// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace op {

// Which guest a task of the host works for, as far as its name tells.

// For a kernel thread: netback's and blkback's give a Xen domain's id, and vhost's and KVM's own
// the pid of a VMM.
std::optional<std::uint32_t> GuestOfKernelThread(std::string_view command);

// For the device model of a Xen guest, from the text of /proc/PID/cmdline.
std::optional<std::uint32_t> GuestOfDeviceModel(std::string_view command_line);

}  // namespace op
