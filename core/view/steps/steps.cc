#include "core/view/steps/steps.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"

namespace loadstone::view {
namespace {

absl::Status ApplyStep(const v1::Step& step, Workspace& workspace) {
  switch (step.kind_case()) {
    case v1::Step::kSelect:
      return Apply(step.select(), workspace);
    case v1::Step::kRename:
      return Apply(step.rename(), workspace);
    case v1::Step::kRenumber:
      return Apply(step.renumber(), workspace);
    case v1::Step::kCast:
      return Apply(step.cast(), workspace);
    case v1::Step::kMergeLora:
      return Apply(step.merge_lora(), workspace);
    case v1::Step::kFoldWeightNorm:
      return Apply(step.fold_weight_norm(), workspace);
    case v1::Step::kPermute:
      return Apply(step.permute(), workspace);
    case v1::Step::kDeinterleaveRotary:
      return Apply(step.deinterleave_rotary(), workspace);
    case v1::Step::kReshape:
      return Apply(step.reshape(), workspace);
    case v1::Step::kSlice:
      return Apply(step.slice(), workspace);
    case v1::Step::kShard:
      return Apply(step.shard(), workspace);
    case v1::Step::kSplit:
      return Apply(step.split(), workspace);
    case v1::Step::kConcat:
      return Apply(step.concat(), workspace);
    case v1::Step::kPad:
      return Apply(step.pad(), workspace);
    case v1::Step::kConstant:
      return Apply(step.constant(), workspace);
    case v1::Step::kScale:
      return Apply(step.scale(), workspace);
    case v1::Step::kShiftIndex:
      return Apply(step.shift_index(), workspace);
    case v1::Step::kQuantize:
      return Apply(step.quantize(), workspace);
    case v1::Step::kAdapt:
      return Apply(step.adapt(), workspace);
    case v1::Step::kFit:
      return Apply(step.fit(), workspace);
    case v1::Step::kCopy:
      return Apply(step.copy(), workspace);
    default:
      break;
  }
  return Error(reason::kInvalidRequest,
               "it is empty, or of a kind that this server does not know; set "
               "one of its fields, such as `rename`");
}

// "step 2 (rename)", counting from 1.
std::string Label(int index, const v1::Step& step) {
  std::string label = absl::StrCat("step ", index + 1);
  if (const auto* field =
          v1::Step::descriptor()->FindFieldByNumber(step.kind_case())) {
    absl::StrAppend(&label, " (", field->name(), ")");
  }
  return label;
}

}  // namespace

absl::Status ApplySteps(const v1::View& view, Workspace& workspace) {
  ScaleWatch& scales = workspace.scales();
  for (int i = 0; i < view.steps_size(); ++i) {
    RETURN_IF_ERROR(workspace.context().Check());
    const std::string label = Label(i, view.steps(i));
    workspace.set_label(label);
    const absl::Status status = ApplyStep(view.steps(i), workspace);
    // If an earlier Fit step found a mismatch, that probably caused this
    // failure, and the caller needs its report more than this error. Nothing
    // can be read from such a view.
    if (HasReason(status, reason::kStepNotApplicable) &&
        workspace.fit_report.has_value() && !workspace.fit_report->fits()) {
      workspace.Warn(
          absl::StrCat("the model does not fit, and the steps stop "
                       "here: ",
                       status.message()));
      break;
    }
    RETURN_IF_ERROR(Annotate(status, label));
    for (const std::string& warning : scales.FinishStep(workspace.entries())) {
      workspace.Warn(warning);
    }
  }
  workspace.set_label("");
  WarnOfUnadaptedNorms(workspace);
  for (const std::string& warning : scales.FinishView(workspace.entries())) {
    workspace.Warn(warning);
  }
  return absl::OkStatus();
}

}  // namespace loadstone::view
