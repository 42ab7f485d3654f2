#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/normalized.h"
#include "core/view/segments.h"
#include "core/view/steps/common.h"
#include "core/view/steps/computed_weights.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

// The names that belong to one weight-normalised parameter.
struct NormedNames {
  std::string weight;
  std::string magnitude;
  std::string direction;
  // Whether a name of this form means nothing else, so that it must have its
  // partner. Other tensors end in "_g" or "_v" too.
  bool certain = false;
};

// The names of the parameter that `name` would be a half of.
std::optional<NormedNames> ParseNormedName(absl::string_view name) {
  const absl::string_view last = LastSegment(name);
  if (last == "original0" || last == "original1") {
    const absl::string_view list = ModuleOf(name);
    const absl::string_view holder = ModuleOf(list);
    if (LastSegment(holder) != "parametrizations") return std::nullopt;
    return NormedNames{
        absl::StrCat(absl::StripSuffix(holder, "parametrizations"),
                     LastSegment(list)),
        absl::StrCat(list, ".original0"), absl::StrCat(list, ".original1"),
        true};
  }
  if (!absl::EndsWith(last, "_g") && !absl::EndsWith(last, "_v"))
    return std::nullopt;
  const std::string weight(name.substr(0, name.size() - 2));
  // Spectral norm stores a "weight_v" too.
  return NormedNames{weight, weight + "_g", weight + "_v", last == "weight_g"};
}

// How many adjacent elements of a direction share a magnitude. Nothing unless
// the magnitude is a scalar, or has extent 1 on all but some adjacent axes.
std::optional<int64_t> RunOf(const Shape& direction, const Shape& magnitude) {
  if (magnitude.empty()) return 1;
  if (magnitude.size() != direction.size()) return std::nullopt;
  int64_t run = 1;
  int axis = static_cast<int>(direction.size()) - 1;
  for (; axis >= 0 && magnitude[axis] == 1; --axis) run *= direction[axis];
  while (axis >= 0 && magnitude[axis] == direction[axis]) --axis;
  while (axis >= 0 && magnitude[axis] == 1) --axis;
  return axis < 0 ? std::optional(run) : std::nullopt;
}

absl::StatusOr<Entry> Fold(const NormedNames& names, const Entry& magnitude,
                           const Entry& direction, Workspace& workspace) {
  RETURN_IF_ERROR(CheckPlainFloats(magnitude, workspace));
  RETURN_IF_ERROR(CheckPlainFloats(direction, workspace));
  const LazyTensor& v = *direction.tensor;
  const LazyTensor& g = *magnitude.tensor;
  const std::optional<int64_t> run = RunOf(v.shape(), g.shape());
  if (!run.has_value()) {
    return NotApplicable(magnitude.Describe(), " is no magnitude of ",
                         direction.Describe(),
                         ", which would have extent 1 on all axes but the "
                         "channels'; narrow the pattern");
  }
  Entry weight = direction.Derived(names.weight);
  RETURN_IF_ERROR(SetComputed(weight, Normalized(v, g, *run, v.dtype()),
                              magnitude.lineage.origins, g.element_count(),
                              workspace));
  return weight;
}

}  // namespace

absl::Status Apply(const v1::FoldWeightNorm& step, Workspace& workspace) {
  RETURN_IF_ERROR(workspace.AccountPattern());
  ASSIGN_OR_RETURN(regex::Pattern pattern,
                   regex::Pattern::Compile(step.pattern(), workspace.limits()));
  absl::flat_hash_map<absl::string_view, const Entry*> by_name;
  for (const Entry& entry : workspace.entries()) by_name[entry.name] = &entry;
  bool any_folded = false;
  for (const Entry& entry : workspace.entries()) {
    const std::optional<NormedNames> names = ParseNormedName(entry.name);
    bool chosen = false;
    if (names.has_value()) {
      ASSIGN_OR_RETURN(chosen, pattern.Matches(names->weight));
    }
    const bool paired = chosen && by_name.contains(names->magnitude) &&
                        by_name.contains(names->direction);
    if (chosen && !paired && names->certain) {
      return NotApplicable(
          entry.Describe(), " has no ",
          Quote(entry.name == names->magnitude ? names->direction
                                               : names->magnitude),
          " beside it; fold before any step that drops or renames either");
    }
    if (!paired) {
      RETURN_IF_ERROR(workspace.Stage(entry, entry.name));
    } else if (entry.name == names->direction) {
      ASSIGN_OR_RETURN(Entry weight, Fold(*names, *by_name[names->magnitude],
                                          entry, workspace));
      RETURN_IF_ERROR(workspace.Stage(std::move(weight), entry.name));
      any_folded = true;
    }
  }
  if (!any_folded) workspace.Warn("there is no weight norm to fold");
  return workspace.Commit();
}

}  // namespace loadstone::view
