// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "oprofiled/source/sample_source.h"
#include "oprofiled/xen/claim.h"
#include "oprofiled/xen/invitation.h"
#include "oprofiled/xen/xen_store.h"

namespace op {

// dom0's side of active domains: guests that record themselves, while dom0 says so. It yields no
// samples. It starts and stops those that use perf; XenoprofSource does so for the others.
class ActiveDomains final : public SampleSource {
 public:
  // Invites them. Throws Error.
  ActiveDomains(std::unique_ptr<XenStore> store, const std::vector<active::Invitation>& invitations,
                const fs::path& claim_folder,
                std::chrono::milliseconds patience = active::kPatience);
  ~ActiveDomains() override;

  // Stops the guests of a daemon that died. `store` is called only if there may be any.
  static void DismissAfterCrash(const fs::path& claim_folder,
                                const std::function<std::unique_ptr<XenStore>()>& store);

  std::string_view name() const override { return "active-domains"; }
  // Throws Error that names a guest that has not joined.
  void Start(SampleSink& sink) override;
  void Stop() override;
  void Drain(SampleSink& sink, Drained how) override;
  std::vector<std::string> Status() const override;
  std::vector<std::string> Warnings() const override;

  // Whether a guest of this kind has joined or left since the last call.
  bool TakeChange(std::string_view kind) { return changed_kinds_.erase(std::string(kind)) != 0; }
  // Gives an order to the guests of a kind that it concerns, and returns those that obeyed in time.
  // One that fails is left alone until its daemon is started anew.
  std::vector<std::uint32_t> Order(std::string_view kind, std::string_view order);

 private:
  using Clock = std::chrono::steady_clock;

  struct Member {
    std::string name;
    std::string announcement;  // empty while it has no daemon
    std::string running_as;    // its kind when it was last told to run, until it is told to wait
    std::string failure;
    bool has_left = false;

    std::string_view kind() const { return active::SplitFirstWord(announcement).first; }
  };

  ActiveDomains(std::unique_ptr<XenStore> store, XenClaim claim);

  bool Exists(std::uint32_t id) const;
  bool HasLeft(std::uint32_t id) const;
  std::string Read(std::uint32_t id, const char* key) const;
  void Refresh();
  void AwaitAnswers(std::vector<std::uint32_t>& asked, const std::string& token,
                    std::string_view order);
  void DismissStrays();
  void Withdraw();
  std::string TitleOf(std::uint32_t id) const;

  std::unique_ptr<XenStore> store_;
  XenClaim claim_;
  std::chrono::milliseconds patience_ = active::kPatience;
  std::map<std::uint32_t, Member> members_;
  std::set<std::string> changed_kinds_;
  bool sampling_ = false;
  Clock::time_point next_refresh_;
};

}  // namespace op
