// Shows that a sanitised build notices faults, so that its silence about the
// other suites means something.

#include <climits>
#include <cstdlib>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "gtest/gtest.h"

namespace loadstone {
namespace {

#if __has_feature(thread_sanitizer)

// Two threads add to a counter, each under the mutex that it is given.
int CountUnder(absl::Mutex& first, absl::Mutex& second) {
  int count = 0;
  const auto add = [&count](absl::Mutex* mutex) {
    for (int i = 0; i < 1000; ++i) {
      const absl::MutexLock lock(mutex);
      ++count;
    }
  };
  std::thread other(add, &first);
  add(&second);
  other.join();
  return count;
}

TEST(TsanTest, SeesThatOneMutexGuardsACounter) {
  absl::Mutex mutex;
  EXPECT_EQ(CountUnder(mutex, mutex), 2000);
}

TEST(TsanTest, SeesThatAConditionIsEvaluatedUnderItsMutex) {
  absl::Mutex mutex;
  int count = 0;
  const auto alternate = [&](int parity) {
    const auto is_mine = [&] { return count % 2 == parity; };
    for (int i = 0; i < 1000; ++i) {
      const absl::MutexLock lock(&mutex);
      mutex.Await(absl::Condition(&is_mine));
      ++count;
    }
  };
  std::thread other(alternate, 0);
  alternate(1);
  other.join();
  EXPECT_EQ(count, 2000);
}

TEST(TsanDeathTest, ReportsACounterUnderTwoMutexes) {
  constexpr int kTsanExitCode = 66;
  absl::Mutex first;
  absl::Mutex second;
  EXPECT_EXIT(
      {
        CountUnder(first, second);
        std::exit(0);
      },
      testing::ExitedWithCode(kTsanExitCode), "ThreadSanitizer: data race");
}

#else

TEST(AsanDeathTest, ReportsAWritePastABuffer) {
  std::vector<char> bytes(8);
  EXPECT_DEATH(*(bytes.data() + bytes.size()) = 1, "heap-buffer-overflow");
}

TEST(UbsanDeathTest, ReportsAnOverflowAndStops) {
  volatile int largest = INT_MAX;
  EXPECT_DEATH(largest = largest + 1, "signed integer overflow");
}

#endif

}  // namespace
}  // namespace loadstone
