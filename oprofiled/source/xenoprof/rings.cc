// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xenoprof/rings.h"

#include <atomic>

#include "libop/base/bytes.h"

namespace op {
namespace {

using xenoprof::Entry;
using xenoprof::RingHeader;

constexpr std::uint64_t kLinuxKernelSpace = 0xffffffff80000000;

template <typename T>
T Shared(T& field) {
  return std::atomic_ref(field).load(std::memory_order_acquire);
}

RingHeader& HeaderOf(std::span<std::byte> ring) {
  return *reinterpret_cast<RingHeader*>(ring.data());
}

std::uint32_t SizeOf(std::span<std::byte> ring) {
  return static_cast<std::uint32_t>((ring.size() - sizeof(RingHeader)) / sizeof(Entry));
}

Mode ModeOf(const Entry& entry) {
  if (entry.mode == 0) return Mode::kUser;
  return entry.mode == 1 ? Mode::kKernel : Mode::kHypervisor;
}

}  // namespace

XenoprofDecoder::XenoprofDecoder(const std::map<std::uint32_t, Event>& events) {
  for (const auto& [index, event] : events) events_[event.counter] = {index, event.name};
}

std::optional<Sample> XenoprofDecoder::Decode(DomainId domain, std::uint32_t vcpu,
                                              const Entry& entry,
                                              std::span<const std::uint64_t> callers,
                                              SampleSink& sink) {
  const auto event = events_.find(entry.counter);
  if (event == events_.end()) {
    // On AMD, Xen reports any counter that looks overflowed, in use or not.
    sink.OnLoss({"unused-counter", {1, 1}, domain});
    return std::nullopt;
  }
  seen_.insert(entry.counter);
  const Mode mode = ModeOf(entry);
  callers_.clear();
  // Xen follows frame pointers. Linux has none, and what it finds there can look like code.
  if (mode != Mode::kKernel || entry.address < kLinuxKernelSpace) {
    for (const std::uint64_t caller : callers) callers_.push_back({caller, mode});
  }
  return Sample{.event = event->second.index,
                .address = entry.address,
                .mode = mode,
                .cpu = vcpu,
                .domain = domain,
                .vcpu = vcpu,
                .pid = kUnknownTask,
                .callers = callers_,
                .stack = StackExtent::kUnknown};
}

std::vector<std::string> XenoprofDecoder::Warnings() const {
  std::vector<std::string> lines;
  for (const auto& [counter, event] : events_) {
    if (!seen_.contains(counter)) lines.push_back(event.name + " gave no sample.");
  }
  return lines;
}

MappedRings::MappedRings(Hypervisor& xen, const xenoprof::Rings& place) {
  const auto stride = static_cast<std::size_t>(place.stride);
  const auto count = static_cast<std::size_t>(place.count);
  if (place.count <= 0 || place.stride <= 0 || stride < sizeof(RingHeader) + sizeof(Entry) ||
      stride % alignof(RingHeader) != 0 || stride * count > xenoprof::kMaxPages * kGuestPageSize) {
    throw Error("xenoprof described impossible buffers");
  }
  std::span<std::byte> mapping;
  const int cause =
      xen.MapOwnFrames(place.machine_address / kGuestPageSize,
                       (stride * count + kGuestPageSize - 1) / kGuestPageSize, mapping);
  if (cause != 0) throw SystemError(cause, "cannot map xenoprof's buffers");
  mapping_ = {mapping.data(), [&xen, mapping](std::byte*) { xen.Unmap(mapping); }};
  for (std::size_t vcpu = 0; vcpu < count; ++vcpu) {
    const std::span<std::byte> ring = Slice(mapping, vcpu * stride, stride);
    if (HeaderOf(ring).vcpu != vcpu || HeaderOf(ring).size != SizeOf(ring)) {
      throw Error("xenoprof's buffers are not where Xen said");
    }
    rings_.push_back({ring, Shared(HeaderOf(ring).lost_samples)});
  }
}

void MappedRings::Drain(const Visitor& visitor, Writer writer) {
  for (std::uint32_t vcpu = 0; vcpu < rings_.size(); ++vcpu) {
    Ring& ring = rings_[vcpu];
    DrainOne(ring, vcpu, visitor, writer);
    const std::uint64_t lost = Shared(HeaderOf(ring.bytes).lost_samples);
    if (lost > ring.lost) visitor.on_lost(vcpu, lost - ring.lost);
    ring.lost = lost;
  }
}

// With backtraces, a sample is an escape, its own entry and its callers. Xen may be in the middle
// of the last one, so that waits until the next begins or the ring has stood still for a drain.
void MappedRings::DrainOne(Ring& ring, std::uint32_t vcpu, const Visitor& visitor, Writer writer) {
  RingHeader& header = HeaderOf(ring.bytes);
  const std::uint32_t size = SizeOf(ring.bytes);
  const std::uint32_t head = Shared(header.head);
  std::uint32_t tail = Shared(header.tail);
  if (head >= size || tail >= size) return;
  const bool is_settled = std::exchange(ring.head, head) == head || writer == Writer::kStopped;
  const auto entry_at = [&](std::uint32_t index) {
    return Load<Entry>(ring.bytes, sizeof header + index * sizeof(Entry));
  };
  const auto after = [&](std::uint32_t index) { return (index + 1) % size; };

  const Clock::time_point now = Clock::now();
  const Clock::duration each =
      (now - std::exchange(ring.drained, now)) / ((head + size - tail) % size + 1);
  while (tail != head) {
    const bool has_callers = entry_at(tail).address == xenoprof::kEscape;
    const std::uint32_t own = has_callers ? after(tail) : tail;
    if (own == head) break;
    std::uint32_t next = after(own);
    callers_.clear();
    for (; has_callers && next != head && entry_at(next).address != xenoprof::kEscape;
         next = after(next)) {
      callers_.push_back(entry_at(next).address);
    }
    if (has_callers && next == head && !is_settled) break;
    visitor.on_sample(vcpu, entry_at(own), callers_, now - each * ((head + size - own) % size));
    tail = next;
  }
  std::atomic_ref(header.tail).store(tail, std::memory_order_release);
}

MappedRings::Visitor DecodeInto(SampleSink& sink, DomainId domain, XenoprofDecoder& decoder,
                                std::function<void(const Sample&)> deliver) {
  return {[&sink, domain, &decoder, deliver = std::move(deliver)](
              std::uint32_t vcpu, const Entry& entry, std::span<const std::uint64_t> callers,
              MappedRings::Clock::time_point taken) {
            if (std::optional<Sample> sample = decoder.Decode(domain, vcpu, entry, callers, sink)) {
              sample->time = taken;
              deliver(*sample);
            }
          },
          [&sink, domain, &decoder](std::uint32_t vcpu, std::uint64_t count) {
            decoder.NoteOverflow();
            sink.OnLoss({"buffer-overflow", {count, count}, domain, vcpu});
          }};
}

}  // namespace op
