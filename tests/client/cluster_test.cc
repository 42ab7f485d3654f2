#include "client/cpp/cluster.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace loadstone::client {
namespace {

// Plays one attempt's outcome, as a letter of the table below names it.
absl::Status Play(char outcome, Attempt& attempt) {
  attempt.answered = outcome == 'c' || outcome == 'k';
  switch (outcome) {
    case 'k':
      return absl::OkStatus();
    case 'd':
    case 'c':
      return absl::UnavailableError("no connection");
    case 'r':
      return absl::InternalError("stream reset");
    case 'b':
      return Error(reason::kOverloaded, "busy");
    case 'n':
      return Error(reason::kModelNotFound, "not here");
    case 'v':
      return Error(reason::kModelChanged, "another version");
    case 's':
      return Error(reason::kSourceUnavailable, "the hub is down");
    default:
      return Error(reason::kInternalError, "a fault");
  }
}

TEST(ClusterTest, RetriesExactlyWhatMaySucceed) {
  // Each replica has the outcomes of the attempts that it must get, in order:
  // k OK, d down, c cut after a message, r reset, b busy, n model not found,
  // v another version, s source unavailable, f fault. tests/e2e/
  // test_python_retry.py has the same table.
  const struct {
    std::string name;
    std::vector<std::string> replicas;
    std::string result;
    Lookup lookup = Lookup::kSearch;
    ClientOptions options = {.retry_for = absl::Hours(1)};
  } cases[] = {
      {"wrong address", {"ddd", "ddd"}, "no answer"},
      {"told to wait",
       {"ddddk"},
       "",
       Lookup::kSearch,
       {.wait_for_server = true}},
      {"has answered before", {"cdddk"}, ""},
      {"reset stream", {"rk"}, ""},
      {"a fault is final", {"f"}, "INTERNAL_ERROR"},
      {"the server has retried", {"s"}, "SOURCE_UNAVAILABLE"},
      {"nowhere", {"n", "n"}, "MODEL_NOT_FOUND"},
      {"mistyped, one down", {"n", "d"}, "MODEL_NOT_FOUND"},
      {"the holder is busy", {"n", "bbk"}, ""},
      {"the busy one goes down", {"n", "bd"}, "MODEL_NOT_FOUND"},
      {"the holder is cut off", {"n", "cddk"}, ""},
      {"pinned waits", {"v", "dddk"}, "", Lookup::kPinned},
      {"pinned, gone everywhere",
       {"v", "dv"},
       "MODEL_CHANGED",
       Lookup::kPinned},
      {"no model is named", {"v"}, "MODEL_CHANGED", Lookup::kNone},
      {"busy to the end",
       {"n", "b", "d"},
       "OVERLOADED",
       Lookup::kSearch,
       {.retry_for = absl::ZeroDuration()}},
  };
  for (const auto& c : cases) {
    // Each lane starts at another replica, so this covers every rotation.
    for (int lane = 0; lane < c.replicas.size(); ++lane) {
      SCOPED_TRACE(c.name);
      const std::vector<std::string> addresses(c.replicas.size(),
                                               "127.0.0.1:1");
      ASSERT_OK_AND_ASSIGN(
          const auto cluster,
          Cluster::Create(absl::StrJoin(addresses, ","), c.options));
      std::vector<std::string> left = c.replicas;
      const absl::Status status = cluster->Retry(
          {.lane = lane, .lookup = c.lookup}, {}, [&](Attempt& attempt) {
            std::string& outcomes = left[attempt.endpoint];
            if (outcomes.empty()) return absl::DataLossError("one too many");
            const char outcome = outcomes.front();
            outcomes.erase(0, 1);
            return Play(outcome, attempt);
          });
      EXPECT_EQ(absl::StrJoin(left, ""), "");
      EXPECT_EQ(ReasonOf(status).empty()
                    ? std::string(status.message().substr(0, 9))
                    : ReasonOf(status),
                c.result);
    }
  }
}

TEST(ClusterTest, PrefersReplicasThatHaveNotFailed) {
  ASSERT_OK_AND_ASSIGN(const auto cluster,
                       Cluster::Create("127.0.0.1:1,127.0.0.1:2", {}));
  int attempts_at_the_dead_one = 0;
  for (const int lane : {0, 1, 0, 1}) {
    EXPECT_OK(cluster->Retry({.lane = lane}, {}, [&](Attempt& attempt) {
      attempts_at_the_dead_one += attempt.endpoint == 0;
      return Play(attempt.endpoint == 0 ? 'd' : 'k', attempt);
    }));
  }
  EXPECT_EQ(attempts_at_the_dead_one, 1);
}

}  // namespace
}  // namespace loadstone::client
