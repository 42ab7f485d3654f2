#ifndef LOADSTONE_CORE_REMOTE_HTTP_RETRY_H_
#define LOADSTONE_CORE_REMOTE_HTTP_RETRY_H_

#include <functional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/base/status.h"

namespace loadstone {

// A SOURCE_UNAVAILABLE that Retry() tries again after at least `wait`.
absl::Status TransientError(absl::string_view message,
                            absl::Duration wait = absl::ZeroDuration());

// Runs `attempt` until it gives anything but a TransientError(), with growing,
// jittered pauses, for a few attempts or until `context` ends. What it returns
// is not transient, so nested retries do not multiply.
absl::Status Retry(const std::function<absl::Status()>& attempt,
                   const Context& context);

// The same for an attempt that gives a value.
template <typename T>
absl::StatusOr<T> RetryFor(const std::function<absl::StatusOr<T>()>& attempt,
                           const Context& context) {
  absl::StatusOr<T> result;
  RETURN_IF_ERROR(
      Retry([&] { return (result = attempt()).status(); }, context));
  return result;
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HTTP_RETRY_H_
