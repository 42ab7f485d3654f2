#include "core/view/steps/computed_weights.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/tensor/working_type.h"
#include "core/view/steps/common.h"

namespace loadstone::view {

absl::Status CheckPlainFloats(const Entry& entry, Workspace& workspace) {
  if (entry.encoding != nullptr || workspace.scales().ScaleOf(entry)) {
    return NotApplicable(entry.Describe(),
                         " holds quantised codes; put a Dequantize step "
                         "(--dequantize) before this one");
  }
  if (!entry.tensor.has_value()) {
    return NotApplicable(entry.Describe(),
                         " cannot be served: ", entry.unsupported_reason);
  }
  const DataType dtype = entry.tensor->dtype();
  if (IsFloat(dtype) && BitWidth(dtype) >= 16) return absl::OkStatus();
  return NotApplicable(entry.Describe(),
                       " does not hold floats of 16 bits or more; put a "
                       "Dequantize or a Cast step before this one");
}

absl::Status AccountComputed(const Entry& entry, uint64_t kept_bytes,
                             Workspace& workspace) {
  // A view is charged this much for each operation that it counts.
  constexpr uint64_t kBytesPerOperation = 256;
  // The casts and selections of the inputs, and the computations.
  constexpr uint64_t kOperations = 16;
  return workspace.Account(entry,
                           kOperations + kept_bytes / kBytesPerOperation);
}

absl::Status SetComputed(Entry& entry, absl::StatusOr<LazyTensor> outcome,
                         absl::Span<const NamedTensor* const> others,
                         int64_t kept_norms, Workspace& workspace) {
  if (!outcome.ok()) return StepFailure(outcome.status(), entry);
  entry.tensor = *std::move(outcome);
  Lineage& lineage = entry.lineage;
  for (const NamedTensor* other : others) {
    if (absl::c_linear_search(lineage.origins, other)) continue;
    lineage.origins.push_back(other);
    lineage.name_bytes += Lineage::Of(*other).name_bytes;
  }
  RETURN_IF_ERROR(workspace.limits().source_name_bytes.Check(
      lineage.name_bytes, "the size of a tensor's stored names"));
  const uint64_t kept_bytes =
      kept_norms * UnpackedWidth(WorkingType(entry.tensor->dtype()));
  return AccountComputed(entry, kept_bytes, workspace);
}

}  // namespace loadstone::view
