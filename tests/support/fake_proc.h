// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <boost/filesystem/operations.hpp>
#include <fmt/core.h>

#include "tests/support/scratch.h"

namespace op::testing {

// A /proc with VMMs in it, for the machines that have no KVM.
class FakeProc {
 public:
  struct Task {
    std::uint64_t guest_ticks = 0;
    std::uint64_t started = 100;
    std::uint64_t running = 1;  // nanoseconds
    std::uint64_t waiting = 0;
  };

  const fs::path& path() const { return dir_.path(); }

  void AddProcess(std::uint32_t pid, const std::vector<std::string>& arguments, unsigned vcpus,
                  const Task& task) const {
    std::string line;
    for (const std::string& argument : arguments) line += argument + '\0';
    dir_.Write(fmt::format("{}/cmdline", pid), line);
    std::string maps = "55000000-55001000 r-xp 00000000 00:02 447 /tmp/anon_inode:kvm-vcpu:9\n";
    for (unsigned vcpu = 0; vcpu < vcpus; ++vcpu) {
      maps +=
          fmt::format("7f{0}000-7f{0}300 rw-s 00000000 00:0e 87  anon_inode:kvm-vcpu:{0}\n", vcpu);
    }
    dir_.Write(fmt::format("{}/maps", pid), maps);
    Write(std::to_string(pid), task);
  }
  void SetThread(std::uint32_t pid, std::uint32_t tid, const Task& task) const {
    Write(fmt::format("{}/task/{}", pid, tid), task);
  }
  void End(std::uint32_t pid) const { fs::remove_all(path() / std::to_string(pid)); }

 private:
  void Write(const std::string& folder, const Task& task) const {
    dir_.Write(
        folder + "/stat",
        fmt::format("1 (a) Z (b) S 1 1 1 0 -1 0 0 0 0 0 7 4 0 0 20 0 3 0 {} 0 0 0 0 0 0 0 0 0 0 "
                    "0 0 0 0 0 17 0 0 0 0 {} 0 0\n",
                    task.started, task.guest_ticks));
    dir_.Write(folder + "/schedstat", fmt::format("{} {} 5\n", task.running, task.waiting));
  }

  ScratchDir dir_;
};

}  // namespace op::testing
