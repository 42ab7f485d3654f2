#include "server/request/admission.h"

#include <atomic>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "server/request/request_scope.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

// A wait for the client that is longer than this counts as a stall.
constexpr absl::Duration kOrdinaryPause = absl::Seconds(2);

struct CountedRequest {
  std::atomic<int> wakes = 0;
  RequestScope scope{{"Test", Access::kRead, Operation::Length::kStream},
                     Limits(),
                     {.wake = [this] { ++wakes; }}};
};

TEST(AdmissionTest, RefusesAtTheLimitUntilAPlaceIsFree) {
  Admission admission({"max-streams", 2});
  CountedRequest first;
  CountedRequest second;
  CountedRequest third;
  ASSERT_OK(admission.Admit(first.scope));
  ASSERT_OK(admission.Admit(second.scope));
  EXPECT_THAT(admission.Admit(third.scope),
              FailsWith(reason::kOverloaded, "max-streams of 2"));

  // A refused request is released too, which must free nobody else's place.
  admission.Release(third.scope);
  EXPECT_EQ(admission.size(), 2);

  admission.Release(first.scope);
  EXPECT_OK(admission.Admit(third.scope));
  EXPECT_EQ(first.wakes + second.wakes, 0);
}

TEST(AdmissionTest, EvictsOnlyStalledRequestsAndTheLongestStalledFirst) {
  Admission admission({"max-streams", 3});
  CountedRequest recovered;
  CountedRequest older;
  CountedRequest newer;
  for (CountedRequest* request : {&recovered, &older, &newer}) {
    ASSERT_OK(admission.Admit(request->scope));
  }
  recovered.scope.BeginClientWait();
  older.scope.BeginClientWait();
  absl::SleepFor(absl::Milliseconds(500));
  newer.scope.BeginClientWait();
  absl::SleepFor(kOrdinaryPause + absl::Milliseconds(50));
  recovered.scope.EndClientWait();

  CountedRequest late[3];
  ASSERT_OK(admission.Admit(late[0].scope));
  EXPECT_TRUE(older.scope.evicted());
  EXPECT_FALSE(newer.scope.evicted());
  EXPECT_THAT(older.scope.StalledError(),
              FailsWith(reason::kClientStalled, "max-streams"));

  // The evicted request's place is taken, so its release frees nothing.
  admission.Release(older.scope);
  EXPECT_EQ(admission.size(), 3);

  ASSERT_OK(admission.Admit(late[1].scope));
  EXPECT_THAT(admission.Admit(late[2].scope),
              FailsWith(reason::kOverloaded, ""));
  EXPECT_EQ(older.wakes, 1);
  EXPECT_EQ(newer.wakes, 1);
  EXPECT_EQ(recovered.wakes, 0);
}

TEST(AdmissionTest, ManyThreadsNeverPassTheLimit) {
  constexpr int kLimit = 3;
  Admission admission({"max-calls", kLimit});
  std::atomic<int> running = 0;
  std::atomic<int> admitted = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 100; ++i) {
        CountedRequest request;
        if (admission.Admit(request.scope).ok()) {
          ++admitted;
          EXPECT_LE(++running, kLimit);
          absl::SleepFor(absl::Microseconds(100));
          --running;
        }
        admission.Release(request.scope);
      }
    });
  }
  threads.clear();
  EXPECT_GE(admitted, kLimit);
  EXPECT_EQ(admission.size(), 0);
}

}  // namespace
}  // namespace loadstone
