// SPDX-License-Identifier: GPL-2.0-or-later
#include <algorithm>
#include <map>

#include "libop/format/abi.h"
#include "libop/format/sample_table.h"
#include "libop/unwind/unwind_table.h"
#include "oprofiled/source/perf/records.h"
#include "oprofiled/source/perf/ring_merge.h"
#include "oprofiled/source/xenoprof/rings.h"
#include "tests/fuzz/targets.h"
#include "tests/support/fake_xen.h"

namespace op::testing {
namespace {

using Inputs = std::vector<std::string>;

template <typename... Values>
std::string Packed(const Values&... values) {
  return (std::string(AsText(std::as_bytes(std::span(&values, 1)))) + ...);
}

std::map<std::uint64_t, std::uint64_t> CountsIn(const SampleFile& file) {
  std::map<std::uint64_t, std::uint64_t> counts;
  for (const SampleNode& node : file.nodes) {
    if (node.count != 0) counts[node.key] += node.count;
  }
  return counts;
}

void RunSampleFile(std::string_view input) {
  const SampleFile file = ParseSampleFile(AsBytes(input));
  const SampleFile rebuilt = ParseSampleFile(SampleTable(file).bytes());
  Require(rebuilt.repair.empty() && CountsIn(rebuilt) == CountsIn(file),
          "a rebuilt file has the same counts");
}

Inputs SampleFileSeeds() {
  Inputs seeds;
  for (const FileVersion version : {FileVersion::k099, FileVersion::k14}) {
    SampleTable table(SampleHeader{.version = version});
    for (std::uint64_t key = 0; key < 20; ++key) table.Add(key * key << 5, key << 28);
    seeds.emplace_back(AsText(table.bytes()));
  }
  return seeds;
}

// The abi file, a NUL, and a sample file.
void RunAbi(std::string_view input) {
  const std::size_t end = std::min(input.find('\0'), input.size());
  const Abi abi = ParseAbi(input.substr(0, end));
  IsNativeAbi(abi);
  RunSampleFile(ToNativeSampleFile(AsBytes(input.substr(std::min(end + 1, input.size()))), abi));
}

Inputs AbiSeeds() { return {FormatAbi(FileVersion::k099) + '\0' + SampleFileSeeds().front()}; }

// Reads all that it is given, so that a sanitizer sees any of it that is out of bounds.
class ReadingSink final : public SampleSink, public RingVisitor {
 public:
  static constexpr std::uint32_t kDepth = 4;

  void OnSample(const Sample& sample) override {
    for (const CallFrame& caller : sample.callers) sum_ += caller.address;
    if (const ThreadState* const state = sample.user_state) {
      sum_ += state->ReadStack(state->stack_address + state->stack.size() - 8).value_or(0);
    }
  }
  void OnLoss(const Loss& loss) override { sum_ += loss.amount.samples; }
  void OnMapping(std::uint32_t /*pid*/, MappedCode&& code) override {
    Require(code.start < code.end, "a mapping is not empty");
  }

  void OnRecord(std::size_t /*ring*/, const PerfRing::Record& record) override {
    if (record.header.type == PERF_RECORD_LOST) sum_ += PerfDecoder::LostCountOf(record);
    if (record.header.type != PERF_RECORD_SAMPLE)
      return PerfDecoder::DecodeProcessRecord(record, *this);
    const Sample sample = decoder_.DecodeSample(record);
    Require(sample.callers.size() <= kDepth, "callers end at the depth");
    OnSample(sample);
  }
  void OnDamage(std::size_t /*ring*/) override { is_damaged = true; }

  bool is_damaged = false;

 private:
  PerfDecoder decoder_{kDepth, true};
  std::uint64_t sum_ = 0;
};

// Where the records start, and then those.
void RunPerfRing(std::string_view input) {
  constexpr std::size_t kPage = 4096;
  ByteReader reader(AsBytes(input));
  std::vector<std::uint64_t> memory(2 * kPage / sizeof(std::uint64_t));
  const std::span<std::byte> mapping = std::as_writable_bytes(std::span(memory));
  auto& control = *reinterpret_cast<perf_event_mmap_page*>(memory.data());
  control.data_tail = control.data_head = std::uint64_t{reader.Read<std::uint16_t>()} * 8;
  for (const std::byte byte : reader.rest()) mapping[kPage + control.data_head++ % kPage] = byte;
  PerfRing ring(mapping, kPage);
  ReadingSink sink;
  MergeRings(std::array{&ring}, sink);
  Require(control.data_tail == control.data_head, "a ring is always emptied");
  if (sink.is_damaged) throw Error("the ring is damaged");
}

class XenWithRing final : public FakeXen {
 public:
  int MapOwnFrames(std::uint64_t /*first*/, std::size_t /*count*/,
                   std::span<std::byte>& mapping) override {
    mapping = std::as_writable_bytes(std::span(memory));
    return 0;
  }

  std::vector<std::uint64_t> memory =
      std::vector<std::uint64_t>(kGuestPageSize / sizeof(std::uint64_t));
};

constexpr std::uint32_t kXenEntries = 16;

void RunXenoprofRing(std::string_view input) {
  XenWithRing xen;
  std::ranges::copy(AsBytes(input.substr(0, kGuestPageSize)),
                    std::as_writable_bytes(std::span(xen.memory)).begin());
  MappedRings rings(
      xen,
      {.count = 1, .stride = sizeof(xenoprof::RingHeader) + kXenEntries * sizeof(xenoprof::Entry)});
  ReadingSink sink;
  XenoprofDecoder decoder(std::map<std::uint32_t, Event>{{0, Event{}}});
  std::uint32_t samples = 0;
  const MappedRings::Visitor visitor =
      DecodeInto(sink, DomainId::Guest(1), decoder, [&](const Sample& sample) {
        sink.OnSample(sample);
        Require(++samples < kXenEntries, "no entry is read twice");
      });
  for (const auto writer : {MappedRings::Writer::kRunning, MappedRings::Writer::kStopped})
    rings.Drain(visitor, writer);
}

void RunRing(std::string_view input) {
  if (input.starts_with('x')) return RunXenoprofRing(input.substr(1));
  RunPerfRing(input.substr(std::min<std::size_t>(1, input.size())));
}

Inputs RingSeeds() {
  using Word = std::uint64_t;
  const auto record = [](std::uint32_t type, const std::string& body) {
    return Packed(perf_event_header{type, PERF_RECORD_MISC_USER,
                                    static_cast<std::uint16_t>(8 + body.size())}) +
           body;
  };
  const std::string sample = Packed(
      std::array<Word, 9>{1, 0x10, 7, 1, 3, PERF_CONTEXT_USER, 0x10, 0x20, PERF_SAMPLE_REGS_ABI_64},
      std::array<Word, kRegisterCount>{}, std::array<Word, 4>{16, 1, 2, 16});
  const std::string mapping =
      Packed(std::array<Word, 8>{7, 0x1000, 0x1000}, std::array<char, 8>{"/bin/a"}, Word{2});
  const std::array<Word, 8> entries = {xenoprof::kEscape, 0, 0x10, 1, 0x20, 0,
                                       xenoprof::kEscape, 0};
  return {"p" + Packed(std::uint16_t{500}) + record(PERF_RECORD_SAMPLE, sample) +
              record(PERF_RECORD_MMAP2, mapping) +
              record(PERF_RECORD_COMM, Packed(Word{7}, std::array<char, 8>{"a"}, Word{3})) +
              record(PERF_RECORD_FORK, Packed(std::array<Word, 4>{7, 8})) +
              record(PERF_RECORD_LOST, Packed(Word{1}, Word{5})),
          "x" + Packed(xenoprof::RingHeader{5, 0, kXenEntries}, entries)};
}

// The section serves as the stack too.
void RunEhFrame(std::string_view input) {
  UnwindTable table(std::string(input), 0, {});
  const EhFrame entries(AsBytes(input), 0, true);
  if (entries.functions().empty()) throw Error("it describes no function");
  for (const EhFrame::Function& function : entries.functions()) {
    ThreadState thread{.stack_address = 0x100, .stack = AsBytes(input)};
    thread.registers.fill(0x100);
    table.Unwind(function.code.start, thread);
    table.Unwind(function.code.end - 1, thread);
  }
}

// A function with a frame pointer, and a PLT.
Inputs EhFrameSeeds() {
  using namespace std::string_literals;
  const auto entry = [](std::uint32_t back, const std::string& body) {
    return Packed(static_cast<std::uint32_t>(body.size() + 4), back) + body;
  };
  std::string section = entry(0, "\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1"s);
  for (const std::string& rules :
       {"\x41\x0e\x10\x86\2\x43\x0d\6\x0a\x50\x0c\7\x08\x41\x0b"s,
        "\x0f\x0b\x77\x08\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22\x10\6\2\x76\0"s}) {
    section += entry(static_cast<std::uint32_t>(section.size() + 4),
                     Packed(std::int32_t{0x1000}, std::int32_t{0x20}) + '\0' + rules);
  }
  return {section};
}

}  // namespace

std::vector<FuzzTarget> BinaryTargets() {
  return {{"sample_file", RunSampleFile, SampleFileSeeds},
          {"abi", RunAbi, AbiSeeds},
          {"rings", RunRing, RingSeeds},
          {"eh_frame", RunEhFrame, EhFrameSeeds}};
}

}  // namespace op::testing
