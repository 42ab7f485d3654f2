#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {

absl::Status Apply(const v1::Cast& step, Workspace& workspace) {
  const DataType dtype = step.dtype();
  RETURN_IF_ERROR(CheckElementType(dtype));
  ASSIGN_OR_RETURN(const std::vector<bool> chosen,
                   MatchEntries(step.pattern(), workspace));
  const Entry* passed_over = nullptr;
  bool any_suited = false;
  for (size_t i = 0; i < chosen.size(); ++i) {
    Entry& entry = workspace.entries()[i];
    if (!chosen[i] || !entry.tensor.has_value()) continue;
    if (!step.any_kind() && !IsPlainCast(entry.tensor->dtype(), dtype)) {
      if (passed_over == nullptr) passed_over = &entry;
      continue;
    }
    any_suited = true;
    if (entry.tensor->dtype() == dtype) continue;
    RETURN_IF_ERROR(workspace.context().Check());
    RETURN_IF_ERROR(workspace.Transform(entry, entry.tensor->Cast(dtype)));
  }
  // A step that casts all integers is often given for any model, so it earns no
  // warning on one that has none.
  const bool is_blanket = step.pattern().empty() && IsInteger(dtype);
  if (passed_over != nullptr && !any_suited && !is_blanket) {
    workspace.Warn(absl::StrCat("nothing was cast to ", DataTypeName(dtype),
                                "; set `any_kind` to cast ",
                                passed_over->Describe(), " and its like"));
  }
  return absl::OkStatus();
}

}  // namespace loadstone::view
