// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/linux_start.h"

#include "libop/elf/kernel_image.h"

namespace op {
namespace {

// With page-table isolation, the kernel's root is the page before the user's.
constexpr std::uint64_t kUserRootBit = 1 << 12;

// The kernel unmaps what lies below it. Only under PV does that stay mapped, as writable memory.
std::optional<std::uint64_t> FirstCode(PageTables& tables, const KernelContext& context) {
  for (std::uint64_t address = kLinuxImageArea.start; address <= context.pc;
       address += kKaslrStep) {
    const std::optional<PageTables::Translation> page = tables.Translate(address);
    if (page && page->executable && !(context.is_pv && page->writable)) return address;
  }
  // A PV kernel is never moved, and its code is writable until it has booted.
  return context.is_pv ? std::optional(kLinuxLinkAddress) : std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> FindLinuxStart(const FrameReader& read, const KernelContext& context) {
  if (!kLinuxImageArea.Contains(context.pc)) return std::nullopt;
  PageTables tables(read, context.cr3, context.five_levels);
  const std::optional<PageTables::Translation> running = tables.Translate(context.pc);
  if (!running) return std::nullopt;

  // On entry and exit the kernel runs on the user's tables, which may map only that part of it.
  if (!context.is_pv && (context.cr3 & kUserRootBit) != 0) {
    PageTables full(read, context.cr3 & ~kUserRootBit, context.five_levels);
    const std::optional<PageTables::Translation> same = full.Translate(context.pc);
    if (same && same->frame == running->frame) return FirstCode(full, context);
  }
  return FirstCode(tables, context);
}

}  // namespace op
