#ifndef LOADSTONE_CORE_VIEW_STEPS_STEPS_H_
#define LOADSTONE_CORE_VIEW_STEPS_STEPS_H_

#include "absl/status/status.h"
#include "core/view/workspace.h"
#include "loadstone/v1/view.pb.h"

// view.proto says what each step means. A step that fails may have changed some
// of the entries.

namespace loadstone::view {

// Runs a view's steps. Errors and warnings name the step.
absl::Status ApplySteps(const v1::View& view, Workspace& workspace);

// names.cc
absl::Status Apply(const v1::Select& step, Workspace& workspace);
absl::Status Apply(const v1::Rename& step, Workspace& workspace);
absl::Status Apply(const v1::Copy& step, Workspace& workspace);
// renumber.cc
absl::Status Apply(const v1::Renumber& step, Workspace& workspace);
// cast.cc
absl::Status Apply(const v1::Cast& step, Workspace& workspace);
// merge_lora.cc
absl::Status Apply(const v1::MergeLora& step, Workspace& workspace);
// fold_weight_norm.cc
absl::Status Apply(const v1::FoldWeightNorm& step, Workspace& workspace);
// dequantize.cc
absl::Status Apply(const v1::Dequantize& step, Workspace& workspace);
// layout.cc
absl::Status Apply(const v1::Permute& step, Workspace& workspace);
absl::Status Apply(const v1::Reshape& step, Workspace& workspace);
absl::Status Apply(const v1::Slice& step, Workspace& workspace);
absl::Status Apply(const v1::Shard& step, Workspace& workspace);
// rotary.cc
absl::Status Apply(const v1::DeinterleaveRotary& step, Workspace& workspace);
// split.cc
absl::Status Apply(const v1::Split& step, Workspace& workspace);
// concat.cc
absl::Status Apply(const v1::Concat& step, Workspace& workspace);
// constants.cc
absl::Status Apply(const v1::Pad& step, Workspace& workspace);
absl::Status Apply(const v1::Constant& step, Workspace& workspace);
// scale.cc
absl::Status Apply(const v1::Scale& step, Workspace& workspace);
// shift_index.cc
absl::Status Apply(const v1::ShiftIndex& step, Workspace& workspace);
// quantize.cc
absl::Status Apply(const v1::Quantize& step, Workspace& workspace);
// adapt.cc
absl::Status Apply(const v1::Adapt& step, Workspace& workspace);
// fit.cc
absl::Status Apply(const v1::Fit& step, Workspace& workspace);

// Warns of each module that has a running_mean, and so is a norm, but whose
// weight is still spelled as it was before the last Adapt step.
void WarnOfUnadaptedNorms(Workspace& workspace);

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_STEPS_STEPS_H_
