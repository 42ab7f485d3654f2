#ifndef LOADSTONE_CORE_REMOTE_HTTP_TIME_LIMIT_H_
#define LOADSTONE_CORE_REMOTE_HTTP_TIME_LIMIT_H_

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "core/base/context.h"
#include "core/base/status.h"

namespace loadstone {

// A context that ends with `context`, or after `duration` with a
// SOURCE_UNAVAILABLE that says `message`.
inline Context EndingAfter(
    absl::Duration duration, const Context& context,
    const char* message =
        "the store was too slow to finish the work; try again") {
  return Context(context.limits(),
                 [context, message, end = absl::Now() + duration] {
                   if (absl::Now() < end) return context.Check();
                   return Error(reason::kSourceUnavailable, message);
                 });
}

// For a brief attempt at cleaning up, which runs even if the caller has left.
inline Context TidyingContext() {
  return EndingAfter(absl::Seconds(3), Context());
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_REMOTE_HTTP_TIME_LIMIT_H_
