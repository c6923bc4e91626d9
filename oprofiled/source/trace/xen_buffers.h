// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "libop/base/bytes.h"
#include "libop/base/unique_fd.h"
#include "oprofiled/xen/claim.h"
#include "oprofiled/xen/hypervisor.h"

namespace op {

struct XenRecord {
  // No event of Xen's. It stands for the rest of a buffer, from a record that is malformed.
  static constexpr std::uint32_t kDamage = UINT32_MAX;

  std::uint32_t event = 0;
  std::uint32_t cpu = 0;
  std::uint64_t time = 0;  // in cycles; for a record with none, that of the one before it
  std::array<std::uint32_t, 7> data{};
};

// Takes all that one CPU's buffer holds. `last` is its latest record so far.
void TakeXenRecords(std::span<std::byte> buffer, XenRecord& last, std::vector<XenRecord>& records);

// Xen's trace buffers, which have one reader. They are left enabled or not, and with the mask, as
// they were found.
class XenBuffers {
 public:
  // Throws Error if Xen has none, or another program reads them.
  XenBuffers(Hypervisor& xen, const fs::path& claims, const Notify& notify);
  XenBuffers(const XenBuffers&) = delete;
  XenBuffers& operator=(const XenBuffers&) = delete;
  ~XenBuffers();

  static void RestoreAfterCrash(const fs::path& claims,
                                const std::function<std::unique_ptr<Hypervisor>()>& load);

  std::uint32_t khz() const { return info_.khz; }
  // Readable when a buffer is half full.
  int descriptor() const { return alarm_.get(); }
  void SetMask(std::uint32_t mask);
  // In order of time.
  std::vector<XenRecord> Take();

 private:
  using Mapped = std::shared_ptr<std::span<std::byte>>;

  static void Restore(Hypervisor& xen, const XenClaim& claim);
  Mapped Map(const std::vector<std::uint64_t>& frames, bool is_writable);
  void MapBuffers();
  bool IsEnabled();

  Hypervisor& xen_;
  XenClaim claim_;
  UniqueFd alarm_;
  Hypervisor::TraceInfo info_;
  std::vector<std::pair<Mapped, XenRecord>> buffers_;  // each with its latest record
};

}  // namespace op
