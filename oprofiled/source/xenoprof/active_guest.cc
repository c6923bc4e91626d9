// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/xenoprof/active_guest.h"

#include <poll.h>

#include <fmt/core.h>

namespace op {

ActiveGuest::ActiveGuest(std::unique_ptr<XenStore> store, active::Invitation invitation,
                         OwnRings* rings, Switch on_switch)
    : store_(std::move(store)),
      invitation_(std::move(invitation)),
      rings_(rings),
      on_switch_(std::move(on_switch)),
      // That one was for an earlier daemon.
      last_order_(store_->Read(active::kOrderKey).value_or("")) {
  int cause = store_->Watch(active::kOrderKey);
  if (cause == 0) {
    const std::string_view kind = rings_ != nullptr ? active::kXenoprofKind : active::kPerfKind;
    cause = store_->Write(active::kMemberKey, fmt::format("{} {}", kind, active::NewToken()));
  }
  if (cause != 0) throw SystemError(cause, "cannot answer dom0 through xenstore");
}

ActiveGuest::~ActiveGuest() {
  store_->Remove(active::kMemberKey);
  GiveRingsBack();
}

void ActiveGuest::Serve() {
  pollfd change{.fd = descriptor(), .events = POLLIN};
  if (::poll(&change, 1, 0) <= 0) return;
  store_->ForgetChanges();
  const std::string text = store_->Read(active::kOrderKey).value_or("");
  if (text == last_order_) return;
  last_order_ = text;
  const auto [token, order] = active::SplitFirstWord(text);
  std::string result(active::kDone);
  try {
    Obey(order);
  } catch (const Error& error) {
    result = error.what();
  }
  if (!token.empty()) store_->Write(active::kAnswerKey, fmt::format("{} {}", token, result));
}

void ActiveGuest::Obey(std::string_view order) {
  // An order to wait may have been overwritten before it was seen.
  if (order != active::kRun) SetSampling(false);
  if (order != active::kPrepare && order != active::kRun) return GiveRingsBack();
  if (rings_ != nullptr && order == active::kPrepare) {
    if (active::ParseInvitation(store_->Read(active::kInvitationKey).value_or("")) != invitation_) {
      throw Error("its daemon was started for other events");
    }
    if (has_joined_) GiveRingsBack();
    if (!has_rings_) rings_->Take();
    has_rings_ = true;
  }
  if (order != active::kRun) return;
  if (rings_ != nullptr && !has_joined_) {
    if (!has_rings_) throw Error("it was not prepared");
    rings_->Join();
    has_joined_ = true;
  }
  SetSampling(true);
}

void ActiveGuest::SetSampling(bool sampling) {
  if (std::exchange(dom0_samples_, sampling) != sampling) on_switch_(sampling);
}

void ActiveGuest::GiveRingsBack() {
  if (std::exchange(has_joined_, false)) {
    rings_->Leave();
  } else if (has_rings_) {
    rings_->Drop();
  }
  has_rings_ = false;
}

void ActiveGuest::Leave() {
  store_->Remove(active::kMemberKey);
  const auto deadline = std::chrono::steady_clock::now() + active::kPatience;
  while (has_joined_ && std::chrono::steady_clock::now() < deadline) {
    pollfd change{.fd = descriptor(), .events = POLLIN};
    ::poll(&change, 1, 100);
    Serve();
  }
}

std::string ActiveGuest::Status() const {
  const char* state = dom0_samples_ ? "dom0 is sampling" : "waiting for opcontrol --start in dom0";
  if (!store_->Read(active::kInvitationKey)) state = "dom0's daemon has ended";
  return fmt::format("Active domain {} ({}): {}", invitation_.guest.id, invitation_.guest.name,
                     state);
}

}  // namespace op
