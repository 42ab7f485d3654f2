#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/segments.h"
#include "core/view/steps/common.h"
#include "core/view/steps/conventions.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {

absl::Status Apply(const v1::Adapt& step, Workspace& workspace) {
  const v1::Convention from = step.stored_as();
  const v1::Convention to = step.wanted_as();
  RETURN_IF_ERROR(CheckConventions(from, to));
  RETURN_IF_ERROR(CheckPatternCount(step.modules_size(), workspace));
  if (step.modules().empty()) {
    workspace.Warn("it names no `modules`, so it changes nothing");
  }
  std::vector<std::optional<v1::ModuleKind>> kinds(workspace.entries().size());
  for (const v1::Adapt::Module& module : step.modules()) {
    RETURN_IF_ERROR(CheckModuleKind(module.kind()));
    ASSIGN_OR_RETURN(const std::vector<bool> matches,
                     MatchEntries(module.pattern(), workspace, ModuleOf));
    for (size_t i = 0; i < kinds.size(); ++i) {
      if (matches[i] && !kinds[i].has_value()) kinds[i] = module.kind();
    }
  }
  for (size_t i = 0; i < kinds.size(); ++i) {
    const Entry& entry = workspace.entries()[i];
    const v1::ModuleKind kind = kinds[i].value_or(v1::MODULE_KIND_UNSPECIFIED);
    Entry adapted = entry.Renamed(Respell(entry.name, kind, from, to));
    RETURN_IF_ERROR(AdaptLayout(adapted, kind, from, to, workspace));
    RETURN_IF_ERROR(workspace.Stage(std::move(adapted), entry.name));
  }
  if (from != to) workspace.adaptation = {from, to};
  return workspace.Commit();
}

void WarnOfUnadaptedNorms(Workspace& workspace) {
  if (!workspace.adaptation.has_value()) return;
  const auto [from, to] = *workspace.adaptation;
  absl::flat_hash_set<absl::string_view> norms;
  for (const Entry& entry : workspace.entries()) {
    if (LastSegment(entry.name) == "running_mean") {
      norms.insert(ModuleOf(entry.name));
    }
  }
  std::vector<std::string> unadapted;
  for (const Entry& entry : workspace.entries()) {
    if (norms.contains(ModuleOf(entry.name)) &&
        Respell(entry.name, v1::MODULE_KIND_NORM, from, to) != entry.name) {
      unadapted.push_back(entry.name);
    }
  }
  if (unadapted.empty()) return;
  absl::c_sort(unadapted, NaturalLess);
  workspace.Warn(absl::StrCat(
      "left unadapted beside a running_mean: ", QuoteSome(unadapted),
      "; name each such module as MODULE_KIND_NORM in the Adapt step"));
}

}  // namespace loadstone::view
