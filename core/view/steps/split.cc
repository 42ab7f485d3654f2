#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/view/regex/pattern.h"
#include "core/view/regex/replacement.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"
#include "core/view/steps/whole_weights.h"

namespace loadstone::view {
namespace {

// Where each part starts and where the last one ends. Empty for equal parts.
absl::StatusOr<std::vector<int64_t>> Bounds(const v1::Split& step) {
  if (step.sizes().empty()) return std::vector<int64_t>();
  if (step.sizes_size() != step.replacements_size()) {
    return InvalidStep("it has ", step.replacements_size(),
                       " replacements but ", step.sizes_size(),
                       " sizes; give one size for each, or none");
  }
  std::vector<int64_t> bounds = {0};
  for (const int64_t size : step.sizes()) {
    const std::optional<int64_t> end = CheckedAdd(bounds.back(), size);
    if (size < 0 || !end.has_value()) {
      return InvalidStep("`sizes` has ", size, "; give each part's extent");
    }
    bounds.push_back(*end);
  }
  return bounds;
}

absl::StatusOr<Cut> Part(const Shape& shape, int index, const v1::Split& step,
                         const std::vector<int64_t>& bounds) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(step.axis(), shape.size()));
  const int64_t extent = shape[axis];
  if (!bounds.empty()) {
    if (bounds.back() != extent) {
      return NotApplicable("`sizes` add up to ", bounds.back(), ", but axis ",
                           axis, " has ", extent,
                           " elements; change the sizes or the axis");
    }
    return Cut{axis, bounds[index], bounds[index + 1]};
  }
  const int count = step.replacements_size();
  if (extent % count != 0) {
    return NotApplicable("the ", extent, " elements along axis ", axis,
                         " do not divide into ", count,
                         " equal parts; give `sizes`");
  }
  return Cut{axis, extent / count * index, extent / count * (index + 1)};
}

absl::Status SplitEntries(const v1::Split& step, Workspace& workspace) {
  RETURN_IF_ERROR(CheckPatternIsSet(step.pattern()));
  if (step.replacements().empty()) {
    return InvalidStep("it needs `replacements`, one for each part");
  }
  ASSIGN_OR_RETURN(const std::vector<int64_t> bounds, Bounds(step));
  ASSIGN_OR_RETURN(regex::Pattern pattern,
                   regex::Pattern::Compile(step.pattern(), workspace.limits()));
  std::vector<regex::Replacement> rules;
  for (const std::string& replacement : step.replacements()) {
    ASSIGN_OR_RETURN(rules.emplace_back(),
                     CompileReplacement(replacement, pattern, workspace));
  }

  bool matched = false;
  for (const Entry& entry : workspace.entries()) {
    for (int i = 0; i < step.replacements_size(); ++i) {
      ASSIGN_OR_RETURN(
          std::optional<std::string> name,
          rules[i].Apply(pattern, entry.name, workspace.context()));
      if (!name.has_value()) {
        RETURN_IF_ERROR(workspace.Stage(entry, entry.name));
        break;
      }
      matched = true;
      // It keeps the old name until it is cut, for the sake of errors.
      Entry part = entry.Derived(entry.name);
      if (entry.tensor.has_value()) {
        RETURN_IF_ERROR(CutEntry(part, workspace, [&](const Shape& shape) {
          return Part(shape, i, step, bounds);
        }));
      }
      part.name = *std::move(name);
      RETURN_IF_ERROR(workspace.Stage(std::move(part), entry.name));
    }
  }
  if (!matched) workspace.WarnUnmatched(step.pattern());
  return workspace.Commit();
}

}  // namespace

absl::Status Apply(const v1::Split& step, Workspace& workspace) {
  return WithWholeWeights({step.pattern()}, workspace,
                          [&] { return SplitEntries(step, workspace); });
}

}  // namespace loadstone::view
