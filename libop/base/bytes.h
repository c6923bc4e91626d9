// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "libop/base/error.h"

namespace op {

using Bytes = std::span<const std::byte>;

inline Bytes AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A part of untrusted bytes. Throws Error if it does not lie within them.
template <typename Byte>
std::span<Byte> Slice(std::span<Byte> bytes, std::size_t offset, std::size_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw Error("the data ends early");
  return bytes.subspan(offset, size);
}

// Reads and writes a value in native byte order, at any alignment, within bounds.
template <typename T>
T Load(Bytes bytes, std::size_t offset) {
  static_assert(std::is_trivially_copyable_v<T>);
  T value;
  std::memcpy(&value, Slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

template <typename T>
void Store(std::span<std::byte> bytes, std::size_t offset, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  std::memcpy(Slice(bytes, offset, sizeof value).data(), &value, sizeof value);
}

// Consumes untrusted bytes from the front.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : rest_(bytes) {}

  Bytes rest() const { return rest_; }
  Bytes Take(std::size_t size) {
    const Bytes taken = Slice(rest_, 0, size);
    rest_ = rest_.subspan(size);
    return taken;
  }
  template <typename T>
  T Read() {
    return Load<T>(Take(sizeof(T)), 0);
  }

 private:
  Bytes rest_;
};

}  // namespace op
