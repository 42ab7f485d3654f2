#include "core/remote/http/retry.h"

#include <algorithm>
#include <random>
#include <string>

#include "absl/strings/cord.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

constexpr char kWaitPayload[] = "loadstone/retry-after";
constexpr int kAttempts = 8;
constexpr absl::Duration kFirstPause = absl::Milliseconds(100);
// The hub's rate limits are counted over this long.
constexpr absl::Duration kLongestPause = absl::Minutes(5);

// Keeps replicas that failed together from returning together.
double Jitter() {
  std::random_device random;
  return std::uniform_real_distribution(0.5, 1.0)(random);
}

}  // namespace

absl::Status TransientError(absl::string_view message, absl::Duration wait) {
  absl::Status status = Error(reason::kSourceUnavailable, message);
  status.SetPayload(kWaitPayload, absl::Cord(absl::FormatDuration(wait)));
  return status;
}

absl::Status Retry(const std::function<absl::Status()>& attempt,
                   const Context& context) {
  absl::Duration pause = kFirstPause;
  for (int count = 1;; ++count, pause *= 2) {
    absl::Status status = attempt();
    const auto payload = status.GetPayload(kWaitPayload);
    absl::Duration wait;
    if (!payload || !absl::ParseDuration(std::string(*payload), &wait)) {
      return status;
    }
    if (count == kAttempts || wait > kLongestPause) {
      return Error(reason::kSourceUnavailable, status.message(), " (attempt ",
                   count, "); try again later");
    }
    RETURN_IF_ERROR(Annotate(
        context.Sleep(std::max(wait, absl::ZeroDuration()) + pause * Jitter()),
        status.message()));
  }
}

}  // namespace loadstone
