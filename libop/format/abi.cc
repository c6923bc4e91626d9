// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/format/abi.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

using L = HeaderLayout;

// Reads the fields of a foreign file by their names in its ABI.
class ForeignFile {
 public:
  // Where a field lies in its structure.
  struct Field {
    std::size_t offset, size;
  };

  ForeignFile(Bytes bytes, const Abi& abi)
      : bytes_(bytes), abi_(abi), little_endian_(Value("little_endian") != 0) {}

  std::size_t Value(std::string_view name) const {
    const auto found = abi_.find(name);
    if (found == abi_.end()) throw Error(fmt::format("its ABI does not give {}", name));
    return found->second;
  }

  Field FieldOf(std::string_view name, std::string_view type) const {
    const Field field{Value(fmt::format("offsetof_{}", name)),
                      Value(fmt::format("sizeof_{}", type))};
    if (field.size == 0 || field.size > sizeof(std::uint64_t)) {
      throw Error(fmt::format("its ABI gives {} a size of {} bytes", type, field.size));
    }
    return field;
  }

  template <typename T = std::uint64_t>
  T Read(std::size_t structure, const Field& field) const {
    const Bytes bytes = Slice(bytes_, structure + field.offset, field.size);
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const std::byte next = bytes[little_endian_ ? bytes.size() - 1 - i : i];
      value = (value << 8) | std::to_integer<std::uint64_t>(next);
    }
    if (!std::in_range<T>(value)) throw Error("it holds a number too large for this machine");
    return static_cast<T>(value);
  }

  SampleHeader Header() const {
    if (AsText(Slice(bytes_, Value("offsetof_header_magic"), 4)) != "DAE\n") {
      throw Error("it is not a sample file");
    }
    const auto word = [&](std::string_view name) {
      return Read<std::uint32_t>(0, FieldOf(name, "u32"));
    };
    const auto version = FileVersion{word("header_version")};
    if (version < FileVersion::k095 || version > FileVersion::k14) {
      throw Error(fmt::format("its version reads as {:#x}", word("header_version")),
                  "give the abi file of the session that it came from");
    }
    // Addresses are 64 bits wide on every machine, but only later ABIs list that type.
    const auto address = [&](std::string_view name) { return Read(0, {Value(name), 8}); };
    const auto mhz = std::bit_cast<double>(Read(0, FieldOf("header_cpu_speed", "double")));
    const char* const time_type = abi_.contains("sizeof_time_t") ? "time_t" : "u64";
    return {.version = version,
            .cpu_number = word("header_cpu_type"),
            .event_code = word("header_ctr_event"),
            .unit_mask = word("header_ctr_um"),
            .count = word("header_ctr_count"),
            .is_kernel = word("header_is_kernel") != 0,
            // Some old ARM machines swap the halves of a double, which their ABI does not say.
            .cpu_mhz = mhz >= 1 && mhz < 1e6 ? mhz : 0,
            .mtime = Read(0, FieldOf("header_mtime", time_type)),
            .callee_is_kernel = word("header_cg_to_is_kernel") != 0,
            .anon_start = address("offsetof_header_anon_start"),
            .callee_anon_start = address("offsetof_header_cg_to_anon_start")};
  }

 private:
  Bytes bytes_;
  const Abi& abi_;
  bool little_endian_;
};

}  // namespace

std::string FormatAbi(FileVersion version) {
  const HeaderLayout layout = LayoutOf(version);
  const std::vector<std::pair<std::string_view, std::size_t>> lines = {
      {"sizeof_double", sizeof(double)},
      {version == FileVersion::k095 ? "sizeof_time_t" : "sizeof_u64", sizeof(std::uint64_t)},
      {"sizeof_u8", sizeof(std::uint8_t)},
      {"sizeof_u32", sizeof(std::uint32_t)},
      {"sizeof_int", sizeof(int)},
      {"sizeof_unsigned_int", sizeof(unsigned)},
      {"sizeof_odb_key_t", sizeof(SampleNode::key)},
      {"sizeof_odb_index_t", sizeof(SampleBucket)},
      {"sizeof_odb_value_t", sizeof(SampleNode::count)},
      {"sizeof_odb_node_nr_t", sizeof(SampleDescriptor::used)},
      {"sizeof_odb_descr_t", sizeof(SampleDescriptor)},
      {"sizeof_odb_node_t", sizeof(SampleNode)},
      {"sizeof_struct_opd_header", layout.size},
      {"offsetof_node_key", offsetof(SampleNode, key)},
      {"offsetof_node_value", offsetof(SampleNode, count)},
      {"offsetof_node_next", offsetof(SampleNode, next)},
      {"offsetof_descr_size", offsetof(SampleDescriptor, slots)},
      {"offsetof_descr_current_size", offsetof(SampleDescriptor, used)},
      {"offsetof_header_magic", L::kMagic},
      {"offsetof_header_version", L::kVersion},
      {"offsetof_header_cpu_type", L::kCpuNumber},
      {"offsetof_header_ctr_event", L::kEventCode},
      {"offsetof_header_ctr_um", L::kUnitMask},
      {"offsetof_header_ctr_count", L::kCount},
      {"offsetof_header_is_kernel", L::kIsKernel},
      {"offsetof_header_cpu_speed", L::kCpuMhz},
      {"offsetof_header_mtime", L::kMtime},
      {"offsetof_header_cg_to_is_kernel", L::kCalleeIsKernel},
      {"offsetof_header_anon_start", layout.anon_start},
      {"offsetof_header_cg_to_anon_start", layout.callee_anon_start},
      {"little_endian", std::endian::native == std::endian::little ? 1 : 0}};
  std::string text;
  for (const auto& [name, value] : lines) text += fmt::format("{} {}\n", name, value);
  return text;
}

Abi ParseAbi(std::string_view text) {
  Abi abi;
  int number = 0;
  for (const std::string_view line : SplitLines(text)) {
    ++number;
    const std::vector<std::string_view> words = SplitWords(line);
    if (words.empty()) continue;
    const auto value = words.size() == 2 ? ParseNumber<std::uint32_t>(words[1]) : std::nullopt;
    if (!value) throw Error(fmt::format("its line {} is not \"NAME NUMBER\"", number));
    abi[std::string(words[0])] = *value;
  }
  if (!abi.contains("little_endian")) throw Error("it does not give a byte order");
  return abi;
}

bool IsNativeAbi(const Abi& abi) {
  return std::ranges::any_of(
      std::array{FileVersion::k095, FileVersion::k099, FileVersion::k14},
      [&](FileVersion version) { return abi == ParseAbi(FormatAbi(version)); });
}

std::string ToNativeSampleFile(Bytes foreign, const Abi& abi) {
  const ForeignFile file(foreign, abi);
  const SampleHeader header = file.Header();
  const std::size_t descriptor = file.Value("sizeof_struct_opd_header");
  const auto descriptor_field = [&](std::string_view name) {
    return file.Read<std::uint32_t>(descriptor, file.FieldOf(name, "odb_node_nr_t"));
  };
  const std::uint32_t slots = descriptor_field("descr_size");
  const std::size_t node_size = file.Value("sizeof_odb_node_t");
  const ForeignFile::Field key = file.FieldOf("node_key", "odb_key_t");
  const ForeignFile::Field count = file.FieldOf("node_value", "odb_value_t");
  const ForeignFile::Field next = file.FieldOf("node_next", "odb_index_t");
  const std::size_t nodes = descriptor + file.Value("sizeof_odb_descr_t");
  const std::size_t buckets = nodes + slots * node_size;
  if (slots > kMaxSampleSlots || foreign.size() != buckets + slots * next.size) {
    throw Error(fmt::format("its {} bytes do not fit its table of {} slots", foreign.size(), slots),
                "it is cut off, or the abi file is not that of its session");
  }

  const SampleFileLayout layout = LayoutOf(header.version, slots);
  std::string native(layout.size, '\0');
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(native));
  EncodeHeader(header, bytes);
  Store(bytes, layout.descriptor, SampleDescriptor{slots, descriptor_field("descr_current_size")});
  for (std::size_t slot = 0; slot < slots; ++slot) {
    const std::size_t node = nodes + slot * node_size;
    Store(bytes, layout.nodes + slot * sizeof(SampleNode),
          SampleNode{file.Read(node, key), file.Read<std::uint32_t>(node, count),
                     file.Read<std::uint32_t>(node, next)});
    Store(bytes, layout.buckets + slot * sizeof(SampleBucket),
          file.Read<SampleBucket>(buckets + slot * next.size, {0, next.size}));
  }
  return native;
}

}  // namespace op
