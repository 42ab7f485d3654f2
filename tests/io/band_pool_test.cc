#include "core/io/band_pool.h"

#include <atomic>
#include <cstdint>
#include <future>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

constexpr uint64_t kLargest = BandPool::kLargestBytes;
constexpr absl::Duration kForever = absl::InfiniteDuration();

void AwaitWaiter(const BandPool& pool) {
  while (!pool.has_waiters()) absl::SleepFor(absl::Milliseconds(1));
}

TEST(BandPoolTest, KeepsToWhatIsAskedAndToTheBudget) {
  BandPool pool(2 * kLargest, /*cores=*/2, kForever);
  EXPECT_EQ(pool.Take(kTiB, {})->size, kLargest);
  EXPECT_EQ(pool.Take(kLargest - 1, {})->size, kLargest / 2);
  EXPECT_EQ(pool.Take(BandPool::kSmallestBytes - 1, {})->bytes, nullptr);
  EXPECT_EQ(BandPool(4 * kMiB, 2, kForever).Take(kTiB, {})->size, 3 * kMiB);
  EXPECT_EQ(BandPool(0, 2, kForever).Take(kTiB, {})->size, 0);
}

TEST(BandPoolTest, AThirdTakerWaitsAndGetsAShare) {
  BandPool pool(2 * kLargest, /*cores=*/2, kForever);
  BandPool::Band first = pool.Take(kTiB, {}).value();
  const BandPool::Band second = pool.Take(kTiB, {}).value();
  EXPECT_EQ(second.size, kLargest);
  auto third = std::async(std::launch::async,
                          [&] { return pool.Take(kLargest / 2, {}).value(); });
  AwaitWaiter(pool);
  first = {};
  const BandPool::Band taken = third.get();
  EXPECT_EQ(taken.size, kLargest / 2);
  EXPECT_EQ(pool.Take(kTiB, {})->size, kLargest / 2);
}

TEST(BandPoolTest, NobodyWaitsForBandsThatStayOut) {
  BandPool pool(kLargest, /*cores=*/1, absl::Milliseconds(30));
  const BandPool::Band held = pool.Take(kTiB, {}).value();
  ASSERT_EQ(held.size, kLargest);
  EXPECT_EQ(pool.Take(kTiB, {})->size, 0);
}

TEST(BandPoolTest, AWaiterThatLeavesGivesUpItsPlace) {
  BandPool pool(kLargest, /*cores=*/1, kForever);
  BandPool::Band held = pool.Take(kTiB, {}).value();
  const Context gone({}, [] { return Error(reason::kCallCancelled, "gone"); });
  EXPECT_THAT(pool.Take(kTiB, gone), FailsWith(reason::kCallCancelled, "gone"));
  EXPECT_FALSE(pool.has_waiters());
  held = {};
  EXPECT_EQ(pool.Take(kTiB, {})->size, kLargest);
}

TEST(BandPoolTest, ACrowdQueuesWithinTheBudget) {
  BandPool pool(2 * kLargest, /*cores=*/2, kForever);
  std::atomic<uint64_t> held = 0;
  std::vector<std::jthread> crowd(16);
  for (std::jthread& taker : crowd) {
    taker = std::jthread([&] {
      for (int round = 0; round < 20; ++round) {
        const BandPool::Band band = pool.Take(kTiB, {}).value();
        EXPECT_GE(band.size, kLargest / 2);
        EXPECT_LE(held += band.size, 2 * kLargest);
        std::this_thread::yield();
        held -= band.size;
      }
    });
  }
}

}  // namespace
}  // namespace loadstone
