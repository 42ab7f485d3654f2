#include "core/view/steps/steps.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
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

bool Regroups(const v1::Step& step) {
  return step.has_slice() || step.has_shard() || step.has_split() ||
         step.has_concat();
}

// Whether a step may drop scales, unused, after another has cut or joined.
bool MayDropScalesLater(const v1::View& view) {
  const auto& steps = view.steps();
  return std::any_of(absl::c_find_if(steps, Regroups), steps.end(),
                     [](const v1::Step& step) {
                       return step.has_select() || step.has_fit();
                     }) &&
         absl::c_none_of(steps, [](const v1::Step& step) {
           return step.has_dequantize() || step.has_quantize();
         });
}

// A copy of `workspace` after the view's steps, and whether they all succeeded.
// The real run reports what is wrong.
absl::StatusOr<std::pair<Workspace, bool>> TrySteps(const v1::View& view,
                                                    Workspace& workspace,
                                                    bool carries_scales) {
  RETURN_IF_ERROR(ExpectMemory(workspace.entries().size() * sizeof(Entry),
                               workspace.context()));
  Workspace trial = workspace;
  trial.carries_scales = carries_scales;
  const bool succeeded = RunSteps(view, trial).ok() &&
                         (!trial.fit_report || trial.fit_report->fits());
  RETURN_IF_ERROR(workspace.context().Check());
  return std::pair(std::move(trial), succeeded);
}

// Whether the codes that steps changed in `as_stored` are the same in
// `carried`.
bool HaveSameCodes(Workspace& as_stored, Workspace& carried) {
  absl::flat_hash_map<absl::string_view, const Entry*> by_name;
  for (const Entry& entry : carried.entries()) by_name[entry.name] = &entry;
  return absl::c_all_of(as_stored.entries(), [&](const Entry& entry) {
    if (entry.encoding == nullptr || !entry.tensor.has_value() ||
        *entry.tensor == entry.encoding->codes()) {
      return true;
    }
    const auto other = by_name.find(entry.name);
    return other != by_name.end() && other->second->tensor == entry.tensor;
  });
}

// Whether the view is about the stored tensors. One such view cuts or joins
// codes and scales itself, by their stored names, and would cut twice the
// scales that a step carried along. Another drops the scales, whose blocks must
// then neither forbid nor change its cuts. Only running it shows which tensors
// its later patterns choose.
absl::StatusOr<bool> HandlesScalesItself(const v1::View& view,
                                         Workspace& workspace) {
  const bool may_drop_scales = MayDropScalesLater(view);
  if ((absl::c_count_if(view.steps(), Regroups) < 2 && !may_drop_scales) ||
      (workspace.scales().empty() &&
       absl::c_none_of(view.steps(), std::mem_fn(&v1::Step::has_quantize)))) {
    return false;
  }
  ASSIGN_OR_RETURN(auto trial,
                   TrySteps(view, workspace, /*carries_scales=*/false));
  Workspace& as_stored = trial.first;
  if (as_stored.has_step_on_stored_parts) return true;
  if (!may_drop_scales || !trial.second ||
      absl::c_any_of(as_stored.entries(), [&](const Entry& entry) {
        return as_stored.scales().IsScale(entry) && !IsActivationScale(entry);
      })) {
    return false;
  }
  ASSIGN_OR_RETURN(auto carried,
                   TrySteps(view, workspace, /*carries_scales=*/true));
  return !carried.second || !HaveSameCodes(as_stored, carried.first);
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
