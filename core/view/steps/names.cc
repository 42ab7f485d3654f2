#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

// Sets `kept` to `value` for the entries that any of `patterns` matches.
absl::Status Mark(
    const google::protobuf::RepeatedPtrField<std::string>& patterns, bool value,
    std::vector<bool>& kept, Workspace& workspace) {
  for (const std::string& pattern : patterns) {
    ASSIGN_OR_RETURN(const std::vector<bool> matches,
                     MatchEntries(pattern, workspace));
    for (size_t i = 0; i < kept.size(); ++i) {
      if (matches[i]) kept[i] = value;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Apply(const v1::Select& step, Workspace& workspace) {
  RETURN_IF_ERROR(
      CheckPatternCount(step.include_size() + step.exclude_size(), workspace));
  std::vector<Entry>& entries = workspace.entries();
  std::vector<bool> kept(entries.size(), step.include().empty());
  RETURN_IF_ERROR(Mark(step.include(), true, kept, workspace));
  RETURN_IF_ERROR(Mark(step.exclude(), false, kept, workspace));
  std::vector<Entry> selected;
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) selected.push_back(std::move(entries[i]));
  }
  entries = std::move(selected);
  return absl::OkStatus();
}

absl::Status Apply(const v1::Rename& step, Workspace& workspace) {
  RETURN_IF_ERROR(ForEachNewName(
      step.pattern(), step.replacement(), workspace,
      [&](size_t i, std::optional<std::string> name) {
        const Entry& entry = workspace.entries()[i];
        return workspace.Stage(
            entry.Renamed(std::move(name).value_or(entry.name)), entry.name);
      }));
  return workspace.Commit();
}

absl::Status Apply(const v1::Copy& step, Workspace& workspace) {
  RETURN_IF_ERROR(CheckPatternIsSet(step.pattern()));
  absl::flat_hash_set<absl::string_view> present;
  if (step.if_absent()) {
    for (const Entry& entry : workspace.entries()) present.insert(entry.name);
  }
  RETURN_IF_ERROR(ForEachNewName(
      step.pattern(), step.replacement(), workspace,
      [&](size_t i, std::optional<std::string> name) -> absl::Status {
        const Entry& entry = workspace.entries()[i];
        RETURN_IF_ERROR(workspace.Stage(entry, entry.name));
        if (!name || present.contains(*name)) return absl::OkStatus();
        return workspace.Stage(entry.Derived(*std::move(name)), entry.name);
      }));
  return workspace.Commit();
}

}  // namespace loadstone::view
