#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

// Scales are cast only by a step that asks for them and for nothing else.
bool ChoosesOnlyScales(const v1::Cast& step, const std::vector<bool>& chosen,
                       Workspace& workspace) {
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i] && !workspace.scales().IsScale(workspace.entries()[i])) {
      return false;
    }
  }
  return !step.pattern().empty();
}

}  // namespace

absl::Status Apply(const v1::Cast& step, Workspace& workspace) {
  const DataType dtype = step.dtype();
  RETURN_IF_ERROR(CheckElementType(dtype));
  ASSIGN_OR_RETURN(const std::vector<bool> chosen,
                   MatchEntries(step.pattern(), workspace));
  const ScaleWatch& scales = workspace.scales();
  const bool casts_scales = ChoosesOnlyScales(step, chosen, workspace);
  const Entry* passed_over = nullptr;
  bool any_suited = false;
  for (size_t i = 0; i < chosen.size(); ++i) {
    Entry& entry = workspace.entries()[i];
    if (!chosen[i] || !entry.tensor.has_value()) continue;
    if (!casts_scales && scales.IsScale(entry)) continue;
    const DataType from = entry.tensor->dtype();
    const bool is_plain =
        from == dtype || (IsPlainCast(from, dtype) && !HoldsCodes(entry));
    if (!step.any_kind() && !is_plain) {
      if (passed_over == nullptr) passed_over = &entry;
      continue;
    }
    any_suited = true;
    if (from == dtype) continue;
    RETURN_IF_ERROR(workspace.context().Check());
    RETURN_IF_ERROR(workspace.Transform(entry, entry.tensor->Cast(dtype)));
  }
  // A step that casts all integers is often given for any model, so it earns no
  // warning on one that has none.
  const bool is_blanket = step.pattern().empty() && IsInteger(dtype);
  if (passed_over != nullptr && !any_suited && !is_blanket) {
    const std::string example = passed_over->Describe();
    workspace.Warn(absl::StrCat(
        "nothing was cast to ", DataTypeName(dtype), "; ",
        HoldsCodes(*passed_over)
            ? example +
                  " holds quantized codes, which a cast cannot decode; use a "
                  "Dequantize step"
            : "set `any_kind` to cast " + example + " and its like"));
  }
  return absl::OkStatus();
}

}  // namespace loadstone::view
