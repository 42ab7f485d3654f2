#ifndef LOADSTONE_CORE_VIEW_STEPS_WHOLE_WEIGHTS_H_
#define LOADSTONE_CORE_VIEW_STEPS_WHOLE_WEIGHTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/view/workspace.h"

// How the steps that cut and join carry a quantised weight's scales along.
namespace loadstone::view {

// Runs `step`. Meanwhile each quantised weight whose plain name one of
// `patterns` matches is a single entry of that name, with `part_lineages` set.
//
// A weight stays apart, as the stored tensors that it is, if the workspace does
// not carry scales, or if the patterns are meant for those tensors.
absl::Status WithWholeWeights(absl::Span<const std::string> patterns,
                              Workspace& workspace,
                              absl::FunctionRef<absl::Status()> step);

// The range [start, stop) along an axis.
struct Cut {
  int axis;
  int64_t start;
  int64_t stop;
};

// Keeps of `entry`, a tensor or a whole weight, what `choose` gives for its
// shape.
absl::Status CutEntry(
    Entry& entry, Workspace& workspace,
    absl::FunctionRef<absl::StatusOr<Cut>(const Shape&)> choose);

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_STEPS_WHOLE_WEIGHTS_H_
