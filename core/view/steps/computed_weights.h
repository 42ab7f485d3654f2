#ifndef LOADSTONE_CORE_VIEW_STEPS_COMPUTED_WEIGHTS_H_
#define LOADSTONE_CORE_VIEW_STEPS_COMPUTED_WEIGHTS_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/lazy_tensor.h"
#include "core/tensor/named_tensor.h"
#include "core/view/workspace.h"

// What the steps that compute weights share.
namespace loadstone::view {

// STEP_NOT_APPLICABLE unless `entry` holds plain floats of 16 bits or more.
absl::Status CheckPlainFloats(const Entry& entry, Workspace& workspace);

// Workspace::Account() for a computed tensor that holds `kept_bytes` in memory
// for as long as the view lives.
absl::Status AccountComputed(const Entry& entry, uint64_t kept_bytes,
                             Workspace& workspace);

// Gives `entry` a tensor that was computed from its own and from the stored
// tensors `others`, and that keeps `kept_norms` norms in memory.
absl::Status SetComputed(Entry& entry, absl::StatusOr<LazyTensor> outcome,
                         absl::Span<const NamedTensor* const> others,
                         int64_t kept_norms, Workspace& workspace);

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_STEPS_COMPUTED_WEIGHTS_H_
