// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xenoprof/session.h"

#include <algorithm>

#include <fmt/core.h>

#include "oprofiled/source/xenoprof/calls.h"

namespace op {
namespace {

using xenoprof::BytesOf;
using xenoprof::Op;

int TryToList(Hypervisor& xen, std::uint32_t domain) {
  auto id = static_cast<std::uint16_t>(domain);
  return Try(xen, Op::kSetActive, BytesOf(id));
}

// Xen refuses each step that does not apply, and that is as it should be. The active list is reset
// for the guests that did not leave by themselves, which Xen would otherwise never let die.
void MakeIdle(Hypervisor& xen) {
  for (const Op op : {Op::kStop, Op::kDisableVirq, Op::kResetActiveList, Op::kReleaseCounters,
                      Op::kResetPassiveList, Op::kShutdown}) {
    Try(xen, op);
  }
}

}  // namespace

void RecoverXenoprof(Hypervisor& xen, const XenClaim& claim,
                     const std::function<void()>& dismiss_guests) {
  Try(xen, Op::kStop);
  dismiss_guests();
  MakeIdle(xen);
  // Only a listed domain can give its rings back, and dom0 may have taken its and not be listed.
  xenoprof::Init init;
  xenoprof::Rings rings{.entries_wanted = xenoprof::kEntriesWanted};
  if (Try(xen, Op::kInit, BytesOf(init)) == 0) {
    const int cause = Try(xen, Op::kGetBuffer, BytesOf(rings));
    if (cause == 0 || cause == EBUSY) TryToList(xen, 0);
    MakeIdle(xen);
  }
  claim.RemoveNote();
}

XenoprofSession::XenoprofSession(Hypervisor& xen, const XenClaim& claim, OwnRings& own,
                                 const Setup& setup, std::span<const std::uint32_t> passive_domains)
    : xen_(xen), claim_(claim), own_(own), active_(setup.active) {
  if (claim_.Note()) {
    RecoverXenoprof(xen_, claim_, [] {});
  } else {
    MakeIdle(xen_);  // another profiler may have crashed
  }
  claim_.SetNote("");
  try {
    Arm(setup, passive_domains);
  } catch (const Error&) {
    Release();
    RecoverXenoprof(xen_, claim_, [] {});
    throw;
  }
}

XenoprofSession::~XenoprofSession() { Release(); }

void XenoprofSession::Arm(const Setup& setup, std::span<const std::uint32_t> passive_domains) {
  xenoprof::Init init;
  Call(xen_, Op::kInit, BytesOf(init));
  if (init.is_primary == 0) throw Error("only dom0 can start xenoprof");
  own_.Take();
  if (const int cause = TryToList(xen_, 0)) throw Refusal(Op::kSetActive, cause);
  for (const std::uint32_t domain : passive_domains) ListPassive(domain);
  if (std::uint64_t depth = setup.callgraph_depth; depth != 0) {
    Call(xen_, Op::kSetBacktrace, BytesOf(depth));
  }

  // A guest joins at once when it is listed: from then on, dom0 can always take it off the list.
  if (active_ != nullptr) {
    std::vector<std::uint32_t> guests = active_->Order(active::kXenoprofKind, active::kPrepare);
    std::erase_if(guests, [&](std::uint32_t guest) { return TryToList(xen_, guest) != 0; });
    if (active_->Order(active::kXenoprofKind, active::kRun) != guests) {
      throw Error("an active domain could not join xenoprof", "see opcontrol --status");
    }
  }

  Call(xen_, Op::kReserveCounters);
  SetCounters(setup.counters, init.counters);
  Call(xen_, Op::kSetupEvents);
  Call(xen_, Op::kEnableVirq);
}

void XenoprofSession::ListPassive(std::uint32_t domain) {
  xenoprof::Passive passive{static_cast<std::uint16_t>(domain), xenoprof::kEntriesWanted};
  if (const int cause = Try(xen_, Op::kSetPassive, BytesOf(passive))) {
    refusals_[domain] = cause;
  } else {
    passive_rings_.try_emplace(
        domain, xen_, xenoprof::Rings{0, passive.count, passive.stride, passive.machine_address});
  }
}

// Xen remembers the last profiler's counters, so the unused ones are set too.
void XenoprofSession::SetCounters(std::span<const xenoprof::Counter> counters,
                                  std::int32_t available) {
  std::vector<xenoprof::Counter> all(static_cast<std::size_t>(std::max(available, 0)));
  for (const xenoprof::Counter& counter : counters) {
    if (counter.index >= all.size()) {
      throw Error(fmt::format("xenoprof has only {} counters", all.size()), "choose fewer events");
    }
    all[counter.index] = counter;
  }
  for (std::uint32_t index = 0; index < all.size(); ++index) {
    all[index].index = index;
    Call(xen_, Op::kCounter, BytesOf(all[index]));
  }
}

void XenoprofSession::Release() {
  Stop();
  if (active_ != nullptr) active_->Order(active::kXenoprofKind, active::kWait);
  passive_rings_.clear();
  own_.Drop();
  MakeIdle(xen_);
  claim_.RemoveNote();
}

void XenoprofSession::Start() { Call(xen_, Op::kStart); }

void XenoprofSession::Stop() { Try(xen_, Op::kStop); }

}  // namespace op
