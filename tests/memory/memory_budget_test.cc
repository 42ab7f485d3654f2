#include "core/memory/memory_budget.h"

#include <atomic>
#include <optional>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/time/clock.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

// Large charges may have 896 MiB together, and one of them 768.
class MemoryBudgetTest : public testing::Test {
 protected:
  MemoryCharge Holding(uint64_t mib, const std::string& owner = "",
                       MemoryUse use = MemoryUse::kHeld) {
    MemoryCharge charge(budget_, owner, use);
    charge.Set(mib * kMiB, use);
    return charge;
  }

  MemoryBudget budget_{
      {.limit_bytes = kGiB, .patience = absl::InfiniteDuration()}};
};

TEST_F(MemoryBudgetTest, SmallChargesFindRoomWhereLargeOnesDoNot) {
  const MemoryCharge full = Holding(890);
  EXPECT_FALSE(Holding(0).TryGrowTo(40 * kMiB));
  EXPECT_TRUE(Holding(0).TryGrowTo(12 * kMiB));
  const MemoryCharge more = Holding(100);
  EXPECT_FALSE(Holding(0).TryGrowTo(12 * kMiB));
  EXPECT_TRUE(Holding(0).TryGrowTo(3 * kMiB));
  EXPECT_EQ(budget_.charged_bytes(), 990 * kMiB);
}

TEST_F(MemoryBudgetTest, TellsWhatCouldNeverFitFromWhatDoesNotFitNow) {
  MemoryBudget budget({.limit_bytes = kGiB, .patience = absl::ZeroDuration()});
  MemoryCharge first(budget, "", MemoryUse::kHeld);
  MemoryCharge second(budget, "", MemoryUse::kHeld);
  EXPECT_THAT(first.GrowTo(769 * kMiB, {}),
              FailsWith(reason::kLimitExceeded, "memory-bytes"));
  ASSERT_OK(first.GrowTo(768 * kMiB, {}));
  EXPECT_THAT(second.GrowTo(200 * kMiB, {}),
              FailsWith(reason::kOverloaded, "memory-bytes"));
  first = {};
  EXPECT_OK(second.GrowTo(768 * kMiB, {}));
}

TEST_F(MemoryBudgetTest, MemoryThatNobodyChargedCountsAndIsTrimmedFirst) {
  uint64_t resident = 1100 * kMiB;
  std::optional<MemoryCharge> idle = Holding(100);
  budget_.set_hooks({.resident_bytes = [&] { return resident; },
                     .free_idle =
                         [&](uint64_t) {
                           return std::exchange(idle, std::nullopt).has_value();
                         }});
  EXPECT_TRUE(budget_.IsOverrun());
  EXPECT_FALSE(idle.has_value());
  EXPECT_FALSE(Holding(0).TryGrowTo(100 * kMiB));

  // Once a large charge has gone, its pages are worth returning.
  std::ignore = Holding(100);
  budget_.set_hooks({.resident_bytes = [&] { return resident; },
                     .trim = [&] { resident = 0; }});
  EXPECT_TRUE(Holding(0).TryGrowTo(100 * kMiB));
}

TEST_F(MemoryBudgetTest, RequestsLeaveRoomForTheirWork) {
  const MemoryCharge request = Holding(300, "", MemoryUse::kRequest);
  EXPECT_FALSE(Holding(0, "", MemoryUse::kRequest).TryGrowTo(100 * kMiB));
  EXPECT_TRUE(Holding(0, "", MemoryUse::kWork).TryGrowTo(500 * kMiB));
}

TEST_F(MemoryBudgetTest, AWaiterIsPassedOnlyByAnOwnerThatHoldsLess) {
  MemoryCharge held = Holding(600, "a");
  std::atomic<bool> waiting = false;
  std::thread waiter([&] {
    const Context context(Limits(), [&] {
      waiting = true;
      return absl::OkStatus();
    });
    EXPECT_OK(Holding(0, "a").GrowTo(400 * kMiB, context));
  });
  while (!waiting) absl::SleepFor(absl::Milliseconds(1));
  EXPECT_FALSE(Holding(0, "a").TryGrowTo(100 * kMiB));
  EXPECT_TRUE(Holding(0, "b").TryGrowTo(100 * kMiB));
  held = {};
  waiter.join();
}

TEST_F(MemoryBudgetTest, EndsRunningCallsOnlyForAnOwnerWithinItsShare) {
  MemoryCharge hoard = Holding(700, "a");
  int stalled_only = 0;
  budget_.set_hooks({.evict = [&](const std::string& owner, bool if_stalled) {
    stalled_only += if_stalled;
    if (owner != "a" || if_stalled) return false;
    hoard.Set(0, MemoryUse::kHeld);
    return true;
  }});
  const auto for_a_second = [deadline = absl::Now() + absl::Seconds(1)] {
    return absl::Now() < deadline ? absl::OkStatus()
                                  : Error(reason::kDeadlinePassed, "late");
  };
  EXPECT_THAT(
      Holding(0, "b").GrowTo(600 * kMiB, Context(Limits(), for_a_second)),
      FailsWith(reason::kDeadlinePassed, ""));
  EXPECT_OK(Holding(0, "b").GrowTo(400 * kMiB, {}));
  EXPECT_EQ(hoard.bytes(), 0);
  EXPECT_GT(stalled_only, 0);
}

}  // namespace
}  // namespace loadstone
