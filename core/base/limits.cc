#include "core/base/limits.h"

#include "core/base/status.h"

namespace loadstone {

absl::Status Limit::Exceeded(uint64_t actual, absl::string_view what) const {
  return Error(
      reason::kLimitExceeded, what, " is ", actual, ", over the limit ", name,
      " of ", value,
      "; use smaller input, or see the server's limits in docs/limits.md");
}

}  // namespace loadstone
