#include "core/base/context.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "core/base/status.h"

namespace loadstone {

absl::Status Context::Sleep(absl::Duration duration) const {
  for (; duration > absl::ZeroDuration(); duration -= kPollInterval) {
    RETURN_IF_ERROR(Check());
    absl::SleepFor(std::min(duration, kPollInterval));
  }
  return Check();
}

}  // namespace loadstone
