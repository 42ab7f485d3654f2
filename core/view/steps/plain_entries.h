#ifndef LOADSTONE_CORE_VIEW_STEPS_PLAIN_ENTRIES_H_
#define LOADSTONE_CORE_VIEW_STEPS_PLAIN_ENTRIES_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/tensor/lazy_tensor.h"
#include "core/view/workspace.h"

// For the steps that take elements at their face value, and so must keep away
// from quantised weights.
namespace loadstone::view {

// STEP_NOT_APPLICABLE if `entry` holds quantised codes or their companions.
absl::Status RefuseQuantized(const Entry& entry);

// As TransformMatches(), but refuses the parts of quantised weights.
absl::Status TransformPlainMatches(
    absl::string_view pattern, Workspace& workspace,
    absl::FunctionRef<absl::StatusOr<LazyTensor>(const LazyTensor&)> change);

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_STEPS_PLAIN_ENTRIES_H_
