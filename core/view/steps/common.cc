#include "core/view/steps/common.h"

#include <numeric>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace loadstone::view {
namespace {

// Whether `replacement` has \1 or \g<name>, as sed and Python write groups.
bool HasBackslashReference(absl::string_view replacement) {
  for (size_t i = 1; i < replacement.size(); ++i) {
    if (replacement[i - 1] == '\\' && (absl::ascii_isdigit(replacement[i]) ||
                                       replacement.substr(i, 2) == "g<")) {
      return true;
    }
  }
  return false;
}

}  // namespace

absl::Status CheckPatternCount(uint64_t count, const Workspace& workspace) {
  return workspace.limits().steps.Check(count, "the number of its patterns");
}

absl::Status CheckPatternIsSet(absl::string_view pattern) {
  if (!pattern.empty()) return absl::OkStatus();
  return InvalidStep(
      "it needs a pattern for the text to replace; write ^ to add a prefix or "
      "$ to add a suffix");
}

absl::StatusOr<std::vector<bool>> MatchEntries(
    absl::string_view pattern, Workspace& workspace,
    absl::string_view (*subject)(absl::string_view)) {
  RETURN_IF_ERROR(workspace.context().Check());
  RETURN_IF_ERROR(workspace.AccountPattern());
  ASSIGN_OR_RETURN(regex::Pattern compiled,
                   regex::Pattern::Compile(pattern, workspace.limits()));
  std::vector<bool> matches;
  for (const Entry& entry : workspace.entries()) {
    RETURN_IF_ERROR(workspace.context().Check());
    const absl::string_view name = entry.name;
    ASSIGN_OR_RETURN(const bool match,
                     compiled.Matches(subject ? subject(name) : name));
    matches.push_back(match);
  }
  if (!absl::c_linear_search(matches, true)) workspace.WarnUnmatched(pattern);
  return matches;
}

absl::Status CheckRearrangeable(const Entry& entry) {
  const Encoding* const encoding = entry.encoding.get();
  if (encoding == nullptr || encoding->parts.size() > 1 ||
      encoding->shape.empty()) {
    return absl::OkStatus();
  }
  return StepFailure(NotApplicable("it holds blocks of ", encoding->scheme,
                                   ", which cannot be rearranged; put a "
                                   "Dequantize step first"),
                     entry);
}

absl::Status TransformMatches(
    absl::string_view pattern, Workspace& workspace,
    absl::FunctionRef<absl::StatusOr<LazyTensor>(const LazyTensor&)> change) {
  ASSIGN_OR_RETURN(const std::vector<bool> chosen,
                   MatchEntries(pattern, workspace));
  for (size_t i = 0; i < chosen.size(); ++i) {
    Entry& entry = workspace.entries()[i];
    if (!chosen[i] || !entry.tensor.has_value()) continue;
    RETURN_IF_ERROR(workspace.context().Check());
    RETURN_IF_ERROR(CheckRearrangeable(entry));
    RETURN_IF_ERROR(workspace.Transform(entry, change(*entry.tensor)));
  }
  return absl::OkStatus();
}

absl::StatusOr<regex::Replacement> CompileReplacement(
    absl::string_view replacement, const regex::Pattern& pattern,
    Workspace& workspace) {
  if (HasBackslashReference(replacement)) {
    workspace.Warn(absl::StrCat("the backslash in the replacement ",
                                Quote(replacement),
                                " is plain text; write ${1} for a group"));
  }
  return regex::Replacement::Compile(replacement, pattern, workspace.limits());
}

absl::Status ForEachNewName(
    absl::string_view pattern, absl::string_view replacement,
    Workspace& workspace,
    absl::FunctionRef<absl::Status(size_t, std::optional<std::string>)> visit) {
  RETURN_IF_ERROR(workspace.context().Check());
  RETURN_IF_ERROR(workspace.AccountPattern());
  ASSIGN_OR_RETURN(regex::Pattern compiled,
                   regex::Pattern::Compile(pattern, workspace.limits()));
  ASSIGN_OR_RETURN(const regex::Replacement rule,
                   CompileReplacement(replacement, compiled, workspace));
  bool matched = false;
  for (size_t i = 0; i < workspace.entries().size(); ++i) {
    RETURN_IF_ERROR(workspace.context().Check());
    ASSIGN_OR_RETURN(
        std::optional<std::string> name,
        rule.Apply(compiled, workspace.entries()[i].name, workspace.context()));
    matched |= name.has_value();
    RETURN_IF_ERROR(visit(i, std::move(name)));
  }
  if (!matched) workspace.WarnUnmatched(pattern);
  return absl::OkStatus();
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return NotApplicable("there is no axis ", axis, " at rank ", rank,
                         "; change the axis or narrow the pattern");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<LazyTensor> Transposed(const LazyTensor& tensor) {
  if (tensor.rank() < 2) {
    return NotApplicable("it lacks two axes to swap; narrow the pattern");
  }
  std::vector<int> axes(tensor.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axes.size() - 2], axes.back());
  return tensor.Permute(axes);
}

absl::Status CheckElementType(DataType dtype) {
  if (KindOf(dtype) != TypeKind::kNone) return absl::OkStatus();
  return InvalidStep("`dtype` is ", dtype,
                     ", which is no numeric type; set one such as "
                     "DATA_TYPE_F16");
}

bool IsPlainCast(DataType from, DataType to) {
  if (from == to) return true;
  // Narrower floats come with scales, which a cast would leave unapplied.
  if (IsFloat(to)) return IsFloat(from) && BitWidth(from) >= 16;
  return IsInteger(to) ? IsInteger(from) : KindOf(from) == KindOf(to);
}

}  // namespace loadstone::view
