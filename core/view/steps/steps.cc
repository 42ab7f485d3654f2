#include "core/view/steps/steps.h"

#include <functional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/view/encoded_weights.h"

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
    case v1::Step::kDequantize:
      return Apply(step.dequantize(), workspace);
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
    case v1::Step::KIND_NOT_SET:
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

absl::Status RunSteps(const v1::View& view, Workspace& workspace) {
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
  return absl::OkStatus();
}

// Whether the view cuts or joins codes and scales itself, by their stored
// names. If a step carried scales along, such a view would cut them twice. Only
// running it shows which tensors its later patterns choose.
absl::StatusOr<bool> HandlesScalesItself(const v1::View& view,
                                         Workspace& workspace) {
  const auto regroups = [](const v1::Step& step) {
    return step.has_slice() || step.has_shard() || step.has_split() ||
           step.has_concat();
  };
  if (absl::c_count_if(view.steps(), regroups) < 2 ||
      (workspace.scales().empty() &&
       absl::c_none_of(view.steps(), std::mem_fn(&v1::Step::has_quantize)))) {
    return false;
  }
  RETURN_IF_ERROR(ExpectMemory(workspace.entries().size() * sizeof(Entry),
                               workspace.context()));
  Workspace trial = workspace;
  trial.carries_scales = false;
  // The real run reports what is wrong.
  RunSteps(view, trial).IgnoreError();
  RETURN_IF_ERROR(workspace.context().Check());
  return trial.has_step_on_stored_parts;
}

}  // namespace

absl::Status ApplySteps(const v1::View& view, Workspace& workspace) {
  ASSIGN_OR_RETURN(const bool by_itself, HandlesScalesItself(view, workspace));
  workspace.carries_scales = !by_itself;
  RETURN_IF_ERROR(RunSteps(view, workspace));
  workspace.set_label("");
  WarnOfUnadaptedNorms(workspace);
  for (const std::string& warning :
       workspace.scales().FinishView(workspace.entries())) {
    workspace.Warn(warning);
  }
  SettleEncodings(workspace);
  return absl::OkStatus();
}

}  // namespace loadstone::view
