// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/xen/active_domains.h"

#include <thread>

#include <fmt/core.h>

#include "libop/base/text.h"

namespace op {
namespace {

constexpr const char* kClaim = "active-domains";
constexpr std::chrono::milliseconds kRefreshInterval(250);
constexpr std::chrono::milliseconds kAnswerInterval(5);
constexpr std::size_t kLongestAnswer = 400;

std::string PathOf(std::uint32_t id, std::string_view key) {
  return fmt::format("/local/domain/{}/{}", id, key);
}

}  // namespace

ActiveDomains::ActiveDomains(std::unique_ptr<XenStore> store, XenClaim claim)
    : store_(std::move(store)), claim_(std::move(claim)) {}

ActiveDomains::ActiveDomains(std::unique_ptr<XenStore> store,
                             const std::vector<active::Invitation>& invitations,
                             const fs::path& claim_folder, std::chrono::milliseconds patience)
    : ActiveDomains(std::move(store), XenClaim(claim_folder, kClaim)) {
  patience_ = patience;
  DismissStrays();
  std::string ids;
  for (const active::Invitation& invitation : invitations) {
    members_[invitation.guest.id].name = invitation.guest.name;
    ids += fmt::format("{} ", invitation.guest.id);
  }
  claim_.SetNote(ids);
  for (const active::Invitation& invitation : invitations) {
    const std::uint32_t id = invitation.guest.id;
    if (const int cause = store_->Write(PathOf(id, active::kInvitationKey), Format(invitation))) {
      throw SystemError(cause, fmt::format("cannot write to xenstore for domain {}", id));
    }
  }
}

ActiveDomains::~ActiveDomains() { Withdraw(); }

// A guest whose order is taken away waits.
void ActiveDomains::Withdraw() {
  for (const auto& [id, member] : std::exchange(members_, {})) {
    for (const char* key : {active::kInvitationKey, active::kOrderKey, active::kAnswerKey}) {
      store_->Remove(PathOf(id, key));
    }
  }
  claim_.RemoveNote();
}

void ActiveDomains::DismissStrays() {
  const std::string ids = claim_.Note().value_or("");
  for (const std::string_view word : SplitWords(ids)) {
    const std::uint32_t id = ParseNumber<std::uint32_t>(word).value_or(0);
    Member& member = members_[id] = {.announcement = Read(id, active::kMemberKey)};
    member.running_as = member.kind();
  }
  Order(active::kXenoprofKind, active::kWait);
  Withdraw();
}

void ActiveDomains::DismissAfterCrash(const fs::path& claim_folder,
                                      const std::function<std::unique_ptr<XenStore>()>& store) {
  if (std::optional<XenClaim> claim = XenClaim::IfAbandoned(claim_folder, kClaim)) {
    ActiveDomains(store(), std::move(*claim)).DismissStrays();
  }
}

// A write would bring back the folder of a domain that has gone.
bool ActiveDomains::Exists(std::uint32_t id) const {
  return store_->Read(PathOf(id, "name")).has_value();
}

bool ActiveDomains::HasLeft(std::uint32_t id) const { return Read(id, active::kMemberKey).empty(); }

// What a guest writes is untrusted.
std::string ActiveDomains::Read(std::uint32_t id, const char* key) const {
  return Printable(store_->Read(PathOf(id, key)).value_or("").substr(0, kLongestAnswer));
}

void ActiveDomains::Refresh() {
  next_refresh_ = Clock::now() + kRefreshInterval;
  for (auto& [id, member] : members_) {
    std::string announcement = Read(id, active::kMemberKey);
    const std::string_view kind = active::SplitFirstWord(announcement).first;
    if (kind != active::kPerfKind && kind != active::kXenoprofKind) announcement.clear();
    if (announcement == member.announcement) continue;
    changed_kinds_.emplace(member.kind());
    member.has_left |= sampling_ && !member.announcement.empty();
    member.announcement = std::move(announcement);
    member.failure.clear();
    changed_kinds_.emplace(member.kind());
    // Only xenoprof needs dom0's help to leave.
    if (member.running_as == active::kPerfKind) member.running_as.clear();
  }
}

std::vector<std::uint32_t> ActiveDomains::Order(std::string_view kind, std::string_view order) {
  const std::string token = active::NewToken();
  std::vector<std::uint32_t> asked;
  for (auto& [id, member] : members_) {
    const bool is_concerned =
        order == active::kWait
            ? member.running_as == kind
            : member.kind() == kind && member.failure.empty() && member.running_as.empty();
    if (!is_concerned) continue;
    if (order != active::kPrepare) member.running_as = order == active::kRun ? kind : "";
    if (!Exists(id)) continue;
    store_->Write(PathOf(id, active::kOrderKey), fmt::format("{} {}", token, order));
    asked.push_back(id);
  }
  AwaitAnswers(asked, token, order);
  // Xen never lets go of a guest that is listed and does not join.
  if (order == active::kPrepare)
    std::erase_if(asked, [&](std::uint32_t id) { return HasLeft(id); });
  return asked;
}

// Leaves in `asked` those that have obeyed.
void ActiveDomains::AwaitAnswers(std::vector<std::uint32_t>& asked, const std::string& token,
                                 std::string_view order) {
  const Clock::time_point deadline = Clock::now() + patience_;
  std::erase_if(asked, [&](std::uint32_t id) {
    for (;; std::this_thread::sleep_for(kAnswerInterval)) {
      const std::string answer = Read(id, active::kAnswerKey);
      const auto [answered, result] = active::SplitFirstWord(answer);
      if (answered == token && result == active::kDone) return false;
      // One that is leaving still needs the other orders, to get off Xen's list.
      const bool may_answer = Exists(id) && (order != active::kPrepare || !HasLeft(id));
      if (answered != token && Clock::now() < deadline && may_answer) continue;
      members_.at(id).failure =
          answered == token && !result.empty() ? result : "its daemon does not answer";
      return true;
    }
  });
}

std::string ActiveDomains::TitleOf(std::uint32_t id) const {
  return fmt::format("domain {} ({})", id, members_.at(id).name);
}

void ActiveDomains::Start(SampleSink& /*sink*/) {
  Refresh();
  for (auto& [id, member] : members_) {
    member.failure.clear();
    member.has_left = false;
    if (!member.announcement.empty()) continue;
    if (!Exists(id)) {
      throw Error(fmt::format("active {} is gone", TitleOf(id)),
                  "run opcontrol --shutdown, and start the daemon without it");
    }
    throw Error(fmt::format("active {} has not joined", TitleOf(id)),
                "first run opcontrol --start in it, after --shutdown if its daemon is older than "
                "dom0's");
  }
  for (const std::string_view kind : {active::kPerfKind, active::kXenoprofKind}) {
    Order(kind, active::kPrepare);
  }
  for (const auto& [id, member] : members_) {
    if (member.failure.empty()) continue;
    throw Error(fmt::format("active {} is not ready: {}", TitleOf(id), member.failure),
                "run opcontrol --shutdown and --start in it");
  }
  changed_kinds_.clear();
  sampling_ = true;
  Order(active::kPerfKind, active::kRun);
}

void ActiveDomains::Stop() {
  Refresh();
  Order(active::kPerfKind, active::kWait);
  sampling_ = false;
}

void ActiveDomains::Drain(SampleSink& /*sink*/, Drained /*how*/) {
  if (!sampling_ || Clock::now() < next_refresh_) return;
  Refresh();
  if (TakeChange(active::kPerfKind)) Order(active::kPerfKind, active::kRun);
}

std::vector<std::string> ActiveDomains::Status() const {
  std::vector<std::string> lines;
  for (const auto& [id, member] : members_) {
    const std::string announcement = Read(id, active::kMemberKey);
    std::string state = fmt::format("joined, on {}", active::SplitFirstWord(announcement).first);
    if (!member.failure.empty()) state = member.failure;
    if (announcement.empty()) state = Exists(id) ? "not joined" : "gone";
    lines.push_back(fmt::format("Active {}: {}", TitleOf(id), state));
  }
  return lines;
}

std::vector<std::string> ActiveDomains::Warnings() const {
  std::vector<std::string> lines;
  for (const auto& [id, member] : members_) {
    if (!member.failure.empty()) {
      lines.push_back(fmt::format("Active {} dropped out: {}.", TitleOf(id), member.failure));
    } else if (member.has_left) {
      lines.push_back(fmt::format("Active {} left before dom0 stopped.", TitleOf(id)));
    }
  }
  return lines;
}

}  // namespace op
