// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/trace/xen_buffers.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

using TraceOrder = Hypervisor::TraceOrder;

constexpr const char* kTraceClaim = "xen-trace";
constexpr std::uint32_t kPagesForEachCpu = 256;
constexpr std::uint32_t kRunstatesOnly = 0x21000;

void RequireOfXen(int cause, const char* action) {
  if (cause != 0)
    throw SystemError(cause, fmt::format("cannot {} Xen's trace buffers", action),
                      "use a Xen with CONFIG_TRACEBUFFER");
}

// Xen gives its interrupt for the buffers to one reader, and xentrace asks for it too.
UniqueFd BindAlarm() {
  unsigned interrupt = 4;
  UniqueFd device(::open("/dev/xen/evtchn", O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (!device)
    throw SystemError(errno, "cannot open /dev/xen/evtchn", "load the module xen-evtchn");
  if (::ioctl(device.get(), _IOC(_IOC_NONE, 'E', 0, sizeof interrupt), &interrupt) < 0)
    throw Error("another program, such as xentrace, is reading Xen's trace buffers",
                "end it first");
  return device;
}

// Returns its size. Throws Error if it does not end within `bytes`, as Xen sees to that.
std::size_t ReadRecord(Bytes bytes, XenRecord& last) {
  ByteReader reader(bytes);
  const auto head = reader.Read<std::uint32_t>();
  XenRecord record{head & 0x0fffffff, last.cpu,
                   head >> 31 != 0 ? reader.Read<std::uint64_t>() : last.time};
  for (std::size_t word = 0; word < (head >> 28) % 8; ++word)
    record.data[word] = reader.Read<std::uint32_t>();
  last = record;
  return bytes.size() - reader.rest().size();
}

}  // namespace

// A buffer begins with the reader's place and Xen's, which count up to twice its size.
void TakeXenRecords(std::span<std::byte> buffer, XenRecord& last, std::vector<XenRecord>& records) {
  auto* const places = reinterpret_cast<std::uint32_t*>(buffer.data());
  const Bytes ring = buffer.subspan(2 * sizeof *places);
  const std::size_t end = std::atomic_ref(places[1]).load(std::memory_order_acquire);
  std::size_t at = places[0];
  try {
    for (std::size_t left = (end + 2 * ring.size() - at) % (2 * ring.size()); left != 0;) {
      const std::size_t start = at % ring.size();
      const std::size_t size =
          ReadRecord(ring.subspan(start, std::min(left, ring.size() - start)), last);
      records.push_back(last);
      at += size;
      left -= size;
    }
  } catch (const Error&) {
    records.push_back({XenRecord::kDamage, last.cpu, last.time});
  }
  std::atomic_ref(places[0]).store(static_cast<std::uint32_t>(end), std::memory_order_release);
}

XenBuffers::XenBuffers(Hypervisor& xen, const fs::path& claims, const Notify& notify)
    : xen_(xen), claim_(claims, kTraceClaim), alarm_(BindAlarm()) {
  Restore(xen_, claim_);
  RequireOfXen(xen_.ReadTraceInfo(info_), "find");
  const bool is_new = info_.frames == 0;
  if (is_new) {
    RequireOfXen(xen_.ControlTrace(TraceOrder::kAllocatePages, kPagesForEachCpu), "make");
    RequireOfXen(xen_.ReadTraceInfo(info_), "find");
    notify("Xen now has trace buffers of 1 MiB for each CPU, and keeps them until it is rebooted.");
  }
  // Xen enables the buffers that it makes.
  claim_.SetNote(fmt::format("{} {:d}", info_.mask, !is_new));
  try {
    MapBuffers();
    SetMask(kRunstatesOnly);
    if (!is_new) claim_.SetNote(fmt::format("{} {:d}", info_.mask, IsEnabled()));
    RequireOfXen(xen_.ControlTrace(TraceOrder::kEnable, 0), "enable");
  } catch (const Error&) {
    Restore(xen_, claim_);
    throw;
  }
}

XenBuffers::~XenBuffers() { Restore(xen_, claim_); }

void XenBuffers::Restore(Hypervisor& xen, const XenClaim& claim) {
  const std::string note = claim.Note().value_or("");
  const std::vector<std::string_view> words = SplitWords(note);
  if (words.size() != 2) return;
  if (words[1] == "0") xen.ControlTrace(TraceOrder::kDisable, 0);
  xen.ControlTrace(TraceOrder::kSetMask, ParseNumber<std::uint32_t>(words[0]).value_or(0));
  claim.RemoveNote();
}

void XenBuffers::RestoreAfterCrash(const fs::path& claims,
                                   const std::function<std::unique_ptr<Hypervisor>()>& load) {
  const std::optional<XenClaim> claim = XenClaim::IfAbandoned(claims, kTraceClaim);
  if (!claim) return;
  try {
    const UniqueFd alarm = BindAlarm();
    Restore(*load(), *claim);
  } catch (const Error&) {
    claim->RemoveNote();  // they are another reader's by now
  }
}

XenBuffers::Mapped XenBuffers::Map(const std::vector<std::uint64_t>& frames, bool is_writable) {
  std::span<std::byte> bytes;
  RequireOfXen(xen_.MapXensFrames(frames, is_writable, bytes), "map");
  return {new std::span<std::byte>(bytes), [&xen = xen_](const std::span<std::byte>* mapped) {
            xen.Unmap(*mapped);
            delete mapped;
          }};
}

// The list has the pages of a buffer, and then for each CPU the place of its frames, or 0.
void XenBuffers::MapBuffers() {
  std::vector<std::uint64_t> frames(info_.frames);
  std::iota(frames.begin(), frames.end(), info_.first_frame);
  const Mapped list = Map(frames, false);
  frames.resize(Load<std::uint16_t>(*list, 0));
  for (std::uint32_t cpu = 0; cpu < info_.cpus; ++cpu) {
    std::size_t place = Load<std::uint16_t>(*list, sizeof(std::uint16_t) * (1 + cpu));
    if (place == 0) continue;
    for (std::uint64_t& frame : frames)
      frame = Load<std::uint32_t>(*list, sizeof(std::uint32_t) * place++);
    buffers_.emplace_back(Map(frames, true), XenRecord{.cpu = cpu});
  }
}

// Xen does not tell. But if they are, they show some vCPU stop or start while this thread sleeps.
bool XenBuffers::IsEnabled() {
  Take();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return !Take().empty();
}

void XenBuffers::SetMask(std::uint32_t mask) { xen_.ControlTrace(TraceOrder::kSetMask, mask); }

std::vector<XenRecord> XenBuffers::Take() {
  std::vector<XenRecord> records;
  for (auto& [buffer, last] : buffers_) TakeXenRecords(*buffer, last, records);
  // The interrupt comes again once its port has been handed back.
  if (std::uint32_t port = 0;
      ::read(alarm_.get(), &port, sizeof port) > 0 && ::write(alarm_.get(), &port, sizeof port) < 0)
    throw SystemError(errno, "cannot answer Xen's interrupt for its trace buffers");
  std::ranges::stable_sort(records, {}, &XenRecord::time);
  return records;
}

}  // namespace op
