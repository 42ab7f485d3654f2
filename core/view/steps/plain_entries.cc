#include "core/view/steps/plain_entries.h"

#include <vector>

#include "core/base/status.h"
#include "core/view/regex/pattern.h"
#include "core/view/steps/common.h"

namespace loadstone::view {
namespace {

// A pattern for "fc.weight" means the weight that is stored as "fc.qweight"
// too, so passing over it would leave the step half done.
absl::Status RefuseByPlainName(absl::string_view source, Workspace& workspace) {
  if (workspace.scales().empty()) return absl::OkStatus();
  RETURN_IF_ERROR(workspace.AccountPattern());
  ASSIGN_OR_RETURN(regex::Pattern pattern,
                   regex::Pattern::Compile(source, workspace.limits()));
  for (const Entry& entry : workspace.entries()) {
    if (entry.encoding == nullptr || !entry.tensor.has_value()) continue;
    RETURN_IF_ERROR(workspace.context().Check());
    ASSIGN_OR_RETURN(const bool match,
                     pattern.Matches(entry.encoding->PlainName(entry.name)));
    if (match) RETURN_IF_ERROR(RefuseQuantized(entry));
  }
  return absl::OkStatus();
}

}  // namespace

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
  RETURN_IF_ERROR(RefuseByPlainName(pattern, workspace));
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
