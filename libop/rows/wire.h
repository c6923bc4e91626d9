// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/error.h"
#include "libop/model/stretch.h"
#include "libop/session/manifest.h"

// What the parts of a block have in common. Each is a message of Protocol Buffers in a frame of
// Zstandard, and has only two kinds of field: bytes, and packed numbers. Whatever reads throws
// Error.
namespace op::wire {

// No part is larger when unpacked, or has more fields.
inline constexpr std::size_t kMaxSize = 256 << 20;
inline constexpr std::size_t kMaxFields = 1 << 20;

// A field of packed numbers.
class Column {
 public:
  Column& Add(std::uint64_t number) {
    protozero::add_varint_to_buffer(&bytes_, number);
    return *this;
  }
  // For a number that is near `last`, which it then replaces.
  Column& AddStep(std::uint64_t number, std::uint64_t& last) {
    const auto step = static_cast<std::int64_t>(number - last);
    last = number;
    return Add(protozero::encode_zigzag64(step));
  }
  // `last` is the start of the one before.
  Column& Add(const Stretch& time, std::uint64_t& last) {
    return AddStep(static_cast<std::uint64_t>(time.start), last)
        .Add(static_cast<std::uint64_t>(time.seconds));
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class ColumnReader {
 public:
  explicit ColumnReader(std::string_view bytes)
      : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool at_end() const { return next_ == end_; }
  std::size_t CountRest() const {
    return static_cast<std::size_t>(
        std::count_if(next_, end_, [](char byte) { return (byte & 0x80) == 0; }));
  }
  std::uint64_t Take() {
    if (next_ != end_ && (*next_ & 0x80) == 0) return static_cast<std::uint64_t>(*next_++);
    return TakeLong();
  }
  std::uint32_t TakeBelow(std::uint64_t limit = std::uint64_t{1} << 32) {
    return Below(Take(), limit);
  }
  std::uint64_t TakeStep(std::uint64_t& last) {
    return last += static_cast<std::uint64_t>(protozero::decode_zigzag64(Take()));
  }
  Stretch TakeStretch(std::uint64_t& last);

  static std::uint32_t Below(std::uint64_t number, std::uint64_t limit) {
    if (number >= limit) throw Error("a number in it is out of range");
    return static_cast<std::uint32_t>(number);
  }

 private:
  std::uint64_t TakeLong();

  const char* next_;
  const char* end_;
};

// Its fields are numbered from 1, in the order in which they are added.
class Message {
 public:
  Message& Add(std::string_view bytes) {
    return Add(std::initializer_list<std::string_view>{bytes});
  }
  Message& Add(const Column& column) { return Add(std::string_view{column.bytes()}); }
  // A repeated field.
  template <typename Items>
  Message& AddEach(const Items& items) {
    ++fields_;
    for (const std::string_view item : items)
      protozero::pbf_writer(bytes_).add_bytes(fields_, item.data(), item.size());
    ends_.push_back(bytes_.size());
    return *this;
  }

  const std::string& bytes() const { return bytes_; }
  // With a checksum. Each large field gets codes of its own, as its numbers are unlike the others.
  std::string Pack(int level) const;

 private:
  Message& Add(std::initializer_list<std::string_view> items) { return AddEach(items); }

  std::string bytes_;
  std::uint32_t fields_ = 0;
  std::vector<std::size_t> ends_;
};

// Gives the fields in the same order. One that is absent is empty, and later ones are ignored.
class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes);

  std::vector<std::string_view> TakeEach();
  std::string_view TakeBytes();
  ColumnReader TakeColumn() { return ColumnReader(TakeBytes()); }

 private:
  std::vector<std::vector<std::string_view>> fields_;
  std::size_t taken_ = 0;
};

std::string Unpack(std::string_view packed, std::size_t limit = kMaxSize);

std::string EncodeGuest(const Manifest::Domain& guest);
Manifest::Domain DecodeGuest(std::string_view bytes);

}  // namespace op::wire
