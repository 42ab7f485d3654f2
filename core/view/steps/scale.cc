#include <cmath>

#include "core/base/status.h"
#include "core/tensor/scaled.h"
#include "core/view/steps/common.h"
#include "core/view/steps/plain_entries.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {

absl::Status Apply(const v1::Scale& step, Workspace& workspace) {
  const double factor = step.has_factor() ? step.factor() : 1;
  if (!std::isfinite(factor) || !std::isfinite(step.offset())) {
    return InvalidStep("`factor` and `offset` must be finite");
  }
  return TransformPlainMatches(
      step.pattern(), workspace,
      [&](const LazyTensor& tensor) -> absl::StatusOr<LazyTensor> {
        if (!IsPlainCast(tensor.dtype(), DATA_TYPE_F32)) {
          return NotApplicable(
              "only floats of 16 bits or more are scaled; narrow the pattern, "
              "or cast it first");
        }
        if (factor == 1 && step.offset() == 0) return tensor;
        return Scaled(tensor, factor, step.offset());
      });
}

}  // namespace loadstone::view
