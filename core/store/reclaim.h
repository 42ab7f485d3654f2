#ifndef LOADSTONE_CORE_STORE_RECLAIM_H_
#define LOADSTONE_CORE_STORE_RECLAIM_H_

#include <functional>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/base/status.h"

namespace loadstone {

// Tries to free space, when a quota or the disk has run out.
using Reclaim = std::function<void(const Context&)>;

inline bool IsStoreFull(const absl::Status& status) {
  return HasReason(status, reason::kStoreFull);
}
template <typename T>
bool IsStoreFull(const absl::StatusOr<T>& result) {
  return IsStoreFull(result.status());
}

// Runs `attempt`, and again after `reclaim` if it gave STORE_FULL. Use it for
// records too, since a full disk refuses the smallest of them.
template <typename Attempt>
auto WithRoom(const Reclaim& reclaim, const Context& context,
              const Attempt& attempt) {
  auto result = attempt();
  if (!IsStoreFull(result)) return result;
  reclaim(context);
  return attempt();
}

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_RECLAIM_H_
