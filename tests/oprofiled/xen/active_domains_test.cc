// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/xen/active_domains.h"

#include <gmock/gmock.h>

#include "tests/support/guest_sink.h"
#include "tests/support/scratch.h"

// Guests that misbehave. Those that behave are in the lab.
namespace op {
namespace {

using ::testing::ElementsAre;
using testing::ErrorOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using Keys = std::map<std::string, std::string>;

const std::string kFolder = "/local/domain/3/";

class FakeStore final : public XenStore {
 public:
  FakeStore(Keys& keys, std::string& answer) : keys_(keys), answer_(answer) {}

  std::optional<std::string> Read(const std::string& path) override {
    const auto found = keys_.find(path);
    return found != keys_.end() ? std::optional(found->second) : std::nullopt;
  }
  int Write(const std::string& path, const std::string& value) override {
    keys_[path] = value;
    if (path.ends_with("order") && !answer_.empty()) {
      keys_[kFolder + active::kAnswerKey] = value.substr(0, value.find(' ') + 1) + answer_;
    }
    return 0;
  }
  void Remove(const std::string& path) override { keys_.erase(path); }
  int Watch(const std::string& /*path*/) override { return 0; }
  int descriptor() override { return -1; }
  void ForgetChanges() override {}

 private:
  Keys& keys_;
  std::string& answer_;
};

class ActiveDomainsTest : public ::testing::Test {
 protected:
  std::string FailureToStart() {
    return ErrorOf([&] { domains_->Start(sink_); });
  }

  testing::ScratchDir dir_;
  testing::GuestSink sink_;
  Keys keys_ = {{kFolder + "name", "web"}, {kFolder + active::kMemberKey, "perf 1"}};
  std::string answer_{active::kDone};
  active::Invitation invitation_{
      {.id = 3, .name = "web"}, "i386/skylake", {{2, "cycles:9:0:1:1"}}, 4};
  std::optional<ActiveDomains> domains_{std::in_place, std::make_unique<FakeStore>(keys_, answer_),
                                        std::vector{invitation_}, dir_.path(),
                                        std::chrono::milliseconds(20)};
};

TEST_F(ActiveDomainsTest, InvitesAndLeavesNothingOfItsOwnBehind) {
  EXPECT_EQ(active::ParseInvitation(keys_.at(kFolder + active::kInvitationKey)), invitation_);
  domains_->Start(sink_);
  domains_->Stop();
  EXPECT_THAT(domains_->Warnings(), IsEmpty());
  domains_.reset();
  EXPECT_EQ(keys_.size(), 2u);
}

TEST_F(ActiveDomainsTest, NamesWhatIsMissing) {
  answer_ = "";
  EXPECT_THAT(FailureToStart(),
              HasSubstr("domain 3 (web) is not ready: its daemon does not answer"));
  answer_ = "\x1b[2J" + std::string(4000, 'x');
  EXPECT_THAT(FailureToStart(), HasSubstr("not ready: \\x1b[2Jxxx"));
  EXPECT_LT(FailureToStart().size(), 600u);
  keys_[kFolder + active::kMemberKey] = "something else";
  EXPECT_THAT(FailureToStart(), HasSubstr("first run opcontrol --start in it"));
  keys_.clear();
  EXPECT_THAT(FailureToStart(), HasSubstr("is gone"));
}

TEST_F(ActiveDomainsTest, DoesNotListAGuestThatHasLeftSinceItAnswered) {
  keys_[kFolder + active::kMemberKey] = "xenoprof 1";
  domains_->Start(sink_);
  EXPECT_THAT(domains_->Order(active::kXenoprofKind, active::kPrepare), ElementsAre(3));
  keys_.erase(kFolder + active::kMemberKey);
  EXPECT_THAT(domains_->Order(active::kXenoprofKind, active::kPrepare), IsEmpty());
}

TEST_F(ActiveDomainsTest, WritesNothingForAGuestThatWasDestroyed) {
  domains_->Start(sink_);
  keys_.clear();
  domains_->Stop();
  EXPECT_THAT(domains_->Warnings(), ElementsAre(HasSubstr("left before dom0 stopped")));
  EXPECT_THAT(keys_, IsEmpty());
}

}  // namespace
}  // namespace op
