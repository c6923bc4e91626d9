// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libop/session/ledger.h"
#include "oprofiled/guest/guest_task.h"

namespace op {

// What sources yield. None of it knows of images or of files in a session.

struct GuestKernel;
struct ThreadState;

enum class Mode : std::uint8_t { kUser, kKernel, kHypervisor };

// The domain number of the kernel that the recorder runs on.
inline constexpr std::uint32_t kHost = 0xffffffff;
// A guest that was not asked for, and that the source cannot name.
inline constexpr std::uint32_t kUnlistedGuest = 0xfffffffe;

// The pid or tid of a task that has given up its number on its way out.
inline constexpr std::uint32_t kNoTask = 0xffffffff;

// The pid of a sample whose source knows no tasks.
inline constexpr std::uint32_t kUnknownTask = 0xfffffffe;

struct CallFrame {
  std::uint64_t address = 0;
  Mode mode = Mode::kUser;

  bool operator==(const CallFrame&) const = default;
};

// Whether a guest's callers reach the start of its thread.
enum class StackExtent : std::uint8_t { kCut, kWhole, kUnknown };

struct Sample {
  std::uint32_t event = 0;   // its index in the SourcePlan
  std::uint32_t weight = 1;  // how many samples this observation stands for
  std::uint64_t address = 0;
  Mode mode = Mode::kUser;
  std::uint32_t cpu = 0;  // the physical one, where the source knows it
  std::uint32_t domain = kHost;
  std::uint32_t vcpu = 0;
  std::uint32_t pid = 0;  // 0 for the idle task
  std::uint32_t tid = 0;
  std::span<const CallFrame> callers;  // innermost first; valid only during the call
  bool address_is_known = true;        // or else only the mode is
  bool is_at_work = false;  // the idle task was handling an interrupt, and so is not idle
  StackExtent stack = StackExtent::kCut;
  // The name of the process `pid`, valid only during the call. A guest's sample without one names
  // no process. The host's need none, as the sink follows the host's processes.
  std::string_view command;
  const GuestTask* guest_task = nullptr;    // with the mappings of its addresses; valid likewise
  const ThreadState* user_state = nullptr;  // if its stack was copied; valid likewise
};

// Executable memory in a process.
struct MappedCode {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t file_offset = 0;
  std::string name;  // as the kernel gives it, from the root that the process sees
  // The kernel tells one of these two.
  std::string build_id;
  std::uint64_t inode = 0;

  bool operator==(const MappedCode&) const = default;
};

// A process as /proc shows it.
struct RunningProcess {
  std::uint32_t pid = 0;
  std::string executable;
  std::vector<MappedCode> code;
  std::string command;
};

struct Guest {
  std::uint32_t id = 0;
  std::string name;
  std::string uuid;
  std::string type;
  std::uint32_t vcpus = 0;
  bool id_was_reused = false;     // another guest had this id earlier in the recording
  std::uint32_t incarnation = 0;  // how many of those also had its UUID
  bool is_new = false;            // it has only just been started, and may still be booting
};

// Observations that a source knows it has missed.
struct Loss {
  std::string_view cause;
  Amount amount;
  std::uint32_t domain = kHost;
  std::optional<std::uint32_t> cpu;  // for an overflow of that CPU's buffer
  bool is_unwanted = false;          // so it counts as filtered
};

// Receives, on the recorder's thread, a source's findings in the order in which they happened.
class SampleSink {
 public:
  virtual ~SampleSink() = default;

  virtual void OnSample(const Sample& sample) = 0;
  virtual void OnLoss(const Loss& loss) = 0;
  // Trouble that costs an unknown number of samples, or none.
  virtual void OnIncident(std::string_view /*what*/, std::uint32_t /*domain*/) {}

  // The source has taken no samples for that long.
  virtual void OnGap(std::chrono::milliseconds /*length*/) {}
  // The kernel has paused an event on one CPU for that long.
  virtual void OnThrottled(std::chrono::milliseconds /*length*/) {}

  // All processes of the host, replacing what was known. The sink may take their contents.
  virtual void OnProcesses(std::vector<RunningProcess>&& /*processes*/) {}
  virtual void OnMapping(std::uint32_t /*pid*/, MappedCode&& /*code*/) {}
  virtual void OnFork(std::uint32_t /*parent*/, std::uint32_t /*child*/) {}
  virtual void OnExec(std::uint32_t /*pid*/) {}
  // The first thread of a process has a new name, by an exec or by its own choice.
  virtual void OnCommand(std::uint32_t /*pid*/, std::string_view /*command*/) {}
  virtual void OnThreadExit(std::uint32_t /*pid*/) {}

  // Comes before anything else that names the guest's id.
  virtual void OnGuest(const Guest& /*guest*/) {}
  // What its memory shows of its kernel, or why it shows nothing. Its kernel's samples wait for
  // this.
  virtual void OnGuestKernelRead(std::uint32_t /*domain*/,
                                 const std::shared_ptr<const GuestKernel>& /*kernel*/) {}
  virtual void OnGuestGone(std::uint32_t /*domain*/) {}
};

}  // namespace op
