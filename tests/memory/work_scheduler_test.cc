#include "core/memory/work_scheduler.h"

#include <atomic>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/heap_meter.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

// Does to the meter what work would that takes `mib` and keeps a tenth of it.
absl::Status Allocate(int mib, const Context& context) {
  const int64_t start = heap_meter.net_bytes;
  absl::Cleanup free_all = [start] { heap_meter.net_bytes = start; };
  for (int i = 0; i < mib; ++i) {
    heap_meter.net_bytes += kMiB;
    RETURN_IF_ERROR(context.Check());
    std::this_thread::yield();
  }
  std::move(free_all).Cancel();
  heap_meter.net_bytes = start + mib / 10 * kMiB;
  return absl::OkStatus();
}

class WorkSchedulerTest : public testing::Test {
 protected:
  MemoryBudget budget_{
      {.limit_bytes = kGiB, .patience = absl::InfiniteDuration()}};
};

TEST_F(WorkSchedulerTest, ChargesWhatTheWorkLeavesBehind) {
  WorkScheduler scheduler(budget_, 1);
  const auto work = [](const Context& context) {
    return Allocate(500, context);
  };
  ASSERT_OK_AND_ASSIGN(const MemoryCharge kept, scheduler.Run("", 0, {}, work));
  EXPECT_EQ(budget_.charged_bytes(), 50 * kMiB);
  EXPECT_THAT(scheduler.Run("", /*input_bytes=*/300 * kMiB, {}, work),
              FailsWith(reason::kLimitExceeded, "memory-bytes"));
}

TEST_F(WorkSchedulerTest, WorkCannotHideThatItWasStopped) {
  WorkScheduler scheduler(budget_, 1);
  EXPECT_THAT(scheduler.Run("", 0, {},
                            [](const Context& context) {
                              std::ignore = ExpectMemory(kGiB, context);
                              return absl::OkStatus();
                            }),
              FailsWith(reason::kLimitExceeded, "memory-bytes"));
}

TEST_F(WorkSchedulerTest, WorkThatFitsOnlyAloneAllFinishes) {
  WorkScheduler scheduler(budget_, 8);
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_OK(scheduler.Run("", 0, {}, [&](const Context& context) {
        EXPECT_LE(budget_.charged_bytes(), kGiB);
        return Allocate(700, context);
      }));
    });
  }
  threads.clear();
  EXPECT_EQ(budget_.charged_bytes(), 0);
}

TEST_F(WorkSchedulerTest, OnlyCostlyWorkOfTheSameOwnerWaitsForAPermit) {
  WorkScheduler scheduler(budget_, 1);
  const auto run_beside = [&](const char* owner, int mib) {
    absl::Status status;
    std::thread([&] {
      // The first attempt checks no more often than this.
      int checks = 0;
      const Context impatient(Limits(), [&] {
        return ++checks <= mib ? absl::OkStatus()
                               : Error(reason::kDeadlinePassed, "waited");
      });
      status = scheduler
                   .Run(owner, 0, impatient,
                        [&](const Context& context) {
                          return Allocate(mib, context);
                        })
                   .status();
    }).join();
    return status;
  };
  EXPECT_OK(scheduler.Run("a", 0, {}, [&](const Context& context) {
    EXPECT_OK(ExpectMemory(20 * kMiB, context));
    EXPECT_OK(run_beside("a", 4));
    EXPECT_OK(run_beside("b", 12));
    EXPECT_THAT(run_beside("a", 12), FailsWith(reason::kDeadlinePassed, ""));
    return absl::OkStatus();
  }));
}

}  // namespace
}  // namespace loadstone
