#ifndef LOADSTONE_CORE_VALUES_STEP_WRITER_H_
#define LOADSTONE_CORE_VALUES_STEP_WRITER_H_

#include <vector>

#include "absl/types/span.h"
#include "core/view/view.h"
#include "loadstone/v1/values.pb.h"

namespace loadstone::values {

// The steps that turn `a` into `b` as far as the origins in `diffs` say how;
// see DiffModelsResponse.steps.
std::vector<v1::Step> WriteSteps(const ResolvedView& a, const ResolvedView& b,
                                 absl::Span<const v1::TensorDiff> diffs);

}  // namespace loadstone::values

#endif  // LOADSTONE_CORE_VALUES_STEP_WRITER_H_
