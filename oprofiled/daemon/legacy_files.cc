// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/daemon/legacy_files.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <array>

#include <fmt/core.h>

#include "libop/events/catalog.h"
#include "libop/session/layout.h"

namespace op {
namespace {

void IfPossible(const std::function<void()>& write) {
  try {
    write();
  } catch (const Error&) {
    return;
  }
}

unsigned CountersOf(const Machine& machine) {
  return EventCatalog::ForCpuType(machine.system_cpu_type()).counters();
}

}  // namespace

LegacyFiles::LegacyFiles(const Directory& session_dir, const SystemPaths& paths,
                         const Recording& recording, const Machine& machine)
    : session_dir_(session_dir),
      oprofilefs_(paths, machine.system_cpu_type(), CountersOf(machine)),
      watcher_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  ShowSettings(recording, CountersOf(machine));
  // Our own writes there are renames, so this sees only those of others.
  ::inotify_add_watch(watcher_.get(), oprofilefs_.folder().path().c_str(), IN_CLOSE_WRITE);
  WriteLockAndPipe();
}

LegacyFiles::~LegacyFiles() {
  ShowSampling(false);
  ::unlinkat(session_dir_.fd(), SessionDirPaths{}.lock().c_str(), 0);
}

void LegacyFiles::ShowSettings(const Recording& recording, unsigned counters) const {
  std::map<std::string, std::uint64_t> values = {{"enable", 0},
                                                 {"timer/enabled", 0},
                                                 {"backtrace_depth", recording.callgraph_depth},
                                                 {"buffer_size", recording.buffers.total},
                                                 {"buffer_watershed", recording.buffers.watershed},
                                                 {"cpu_buffer_size", recording.buffers.per_cpu}};
  for (unsigned counter = 0; counter < counters; ++counter) {
    values[fmt::format("{}/enabled", counter)] = 0;
  }
  for (const SourcePlan::Entry& entry : recording.plan.events) {
    const Event& event = entry.event;
    if (event.kind == Event::Kind::kTimer) values["timer/enabled"] = 1;
    if (event.kind != Event::Kind::kHardware || event.counter >= counters) continue;
    const std::string folder = fmt::format("{}/", event.counter);
    values[folder + "enabled"] = 1;
    values[folder + "event"] = event.code;
    values[folder + "count"] = event.count;
    values[folder + "unit_mask"] = event.unit_mask;
    values[folder + "kernel"] = event.kernel ? 1 : 0;
    values[folder + "user"] = event.user ? 1 : 0;
  }
  for (const auto& [name, value] : values) oprofilefs_.Set(name, value);
}

void LegacyFiles::WriteLockAndPipe() {
  constexpr mode_t kPipeMode = 0666;
  const std::string pipe = SessionDirPaths{}.pipe().string();
  session_dir_.Remove(pipe);
  ::mkfifoat(session_dir_.fd(), pipe.c_str(), kPipeMode);
  pipe_.Reset(
      ::openat(session_dir_.fd(), pipe.c_str(), O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (::fstat(pipe_.get(), &status) == 0 && S_ISFIFO(status.st_mode) && status.st_nlink == 1) {
    ::fchmod(pipe_.get(), kPipeMode);
  } else {
    pipe_.Reset();
  }
  session_dir_.ReplaceFile(SessionDirPaths{}.lock().string(), std::to_string(::getpid()));
}

LegacyFiles::Orders LegacyFiles::TakeOrders() {
  Orders orders;
  alignas(inotify_event) std::array<std::byte, 4096> buffer{};
  const ssize_t size = ::read(watcher_.get(), buffer.data(), buffer.size());
  ByteReader events(Bytes(buffer).first(size > 0 ? static_cast<std::size_t>(size) : 0));
  while (!events.rest().empty()) {
    const Bytes head = events.Take(sizeof(inotify_event));
    const std::string_view padded =
        AsText(events.Take(Load<std::uint32_t>(head, offsetof(inotify_event, len))));
    const std::string_view name = padded.substr(0, padded.find('\0'));
    if (name == "enable") orders.enable = oprofilefs_.Get("enable") != 0;
    if (name == "dump") orders.dump = true;
  }
  return orders;
}

void LegacyFiles::ShowSampling(bool sampling) {
  IfPossible([&] { oprofilefs_.Set("enable", sampling ? 1 : 0); });
}

void LegacyFiles::ShowFlushed() {
  // The pipe asks for JIT symbols, which every flush keeps anyway. It is only kept from filling up.
  std::array<char, 16384> discarded;
  [[maybe_unused]] const ssize_t size = ::read(pipe_.get(), discarded.data(), discarded.size());
  IfPossible([&] {
    if (!session_dir_.Has(SessionDirPaths{}.lock().string())) WriteLockAndPipe();
    session_dir_.UpdateFile(SessionDirPaths{}.complete_dump().string(), "1\n", session_dir_);
  });
}

void LegacyFiles::ShowStats(const DriverStats& stats) {
  IfPossible([&] { stats_writer_.Write(oprofilefs_.folder(), stats); });
}

}  // namespace op
