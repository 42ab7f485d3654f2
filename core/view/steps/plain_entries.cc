#include "core/view/steps/plain_entries.h"

#include <vector>

#include "core/base/status.h"
#include "core/view/steps/common.h"

namespace loadstone::view {

absl::Status RefuseQuantized(const Entry& entry) {
  if (entry.parts.empty()) return absl::OkStatus();
  return StepFailure(NotApplicable("it is part of a quantized weight; add a "
                                   "Dequantize step first, or narrow the "
                                   "pattern"),
                     entry);
}

absl::Status TransformPlainMatches(
    absl::string_view pattern, Workspace& workspace,
    absl::FunctionRef<absl::StatusOr<LazyTensor>(const LazyTensor&)> change) {
  ASSIGN_OR_RETURN(const std::vector<bool> chosen,
                   MatchEntries(pattern, workspace));
  for (size_t i = 0; i < chosen.size(); ++i) {
    Entry& entry = workspace.entries()[i];
    if (!chosen[i] || !entry.tensor.has_value()) continue;
    RETURN_IF_ERROR(workspace.context().Check());
    RETURN_IF_ERROR(RefuseQuantized(entry));
    RETURN_IF_ERROR(workspace.Transform(entry, change(*entry.tensor)));
  }
  return absl::OkStatus();
}

}  // namespace loadstone::view
