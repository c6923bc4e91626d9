// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/errands.h"

#include <atomic>
#include <future>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace op {
namespace {

using namespace std::chrono_literals;

TEST(Errands, ThatHangHoldUpOnlyTheirOwnLane) {
  std::promise<void> unblock;
  const auto behind = std::make_shared<std::promise<void>>(),
             beside = std::make_shared<std::promise<void>>();
  const std::future<void> behind_is_done = behind->get_future(),
                          beside_is_done = beside->get_future();
  Errands errands;
  errands.Post("hung", [hang = unblock.get_future().share()] { hang.wait(); });
  errands.Post("hung", [behind] { behind->set_value(); });
  errands.Post("other", [beside] { beside->set_value(); });

  for (int tries = 0; tries < 6000 && beside_is_done.wait_for(10ms) != std::future_status::ready;
       ++tries)
    errands.Tend();
  EXPECT_EQ(beside_is_done.wait_for(0s), std::future_status::ready);
  EXPECT_EQ(behind_is_done.wait_for(0s), std::future_status::timeout);
  unblock.set_value();
  EXPECT_EQ(behind_is_done.wait_for(60s), std::future_status::ready);
}

TEST(Errands, AreAwaitedButForThoseThatHang) {
  std::promise<void> unblock;
  const auto done = std::make_shared<std::atomic<int>>();
  Errands errands;
  errands.Post("hung", [hang = unblock.get_future().share()] { hang.wait(); });
  for (int round = 1; round <= 2; ++round) {
    errands.Post("hung", [done] { *done += 1000; });
    for (int lane = 0; lane < 100; ++lane) errands.Post(std::to_string(lane), [done] { ++*done; });
    errands.Await(1s);
    EXPECT_EQ(*done, 100 * round);
  }
  unblock.set_value();
}

}  // namespace

}  // namespace op
