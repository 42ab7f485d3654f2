#include "core/loader/parse_permits.h"

#include "core/base/status.h"

namespace loadstone {

absl::StatusOr<ParsePermits::Permit> ParsePermits::Acquire(
    const Context& context) {
  const auto available = [this] { return free_ > 0; };
  while (true) {
    RETURN_IF_ERROR(context.Check());
    const absl::MutexLock lock(&mutex_);
    if (!mutex_.AwaitWithTimeout(absl::Condition(&available), kPollInterval))
      continue;
    --free_;
    break;
  }
  return Permit(nullptr, [this](void*) {
    const absl::MutexLock lock(&mutex_);
    ++free_;
  });
}

}  // namespace loadstone
