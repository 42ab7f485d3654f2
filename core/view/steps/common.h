#ifndef LOADSTONE_CORE_VIEW_STEPS_COMMON_H_
#define LOADSTONE_CORE_VIEW_STEPS_COMMON_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/status.h"
#include "core/tensor/lazy_tensor.h"
#include "core/view/regex/pattern.h"
#include "core/view/regex/replacement.h"
#include "core/view/workspace.h"

namespace loadstone::view {

// The step is wrong whatever the model.
template <typename... Parts>
absl::Status InvalidStep(const Parts&... parts) {
  return Error(reason::kInvalidRequest, parts...);
}

// The step does not suit a tensor.
template <typename... Parts>
absl::Status NotApplicable(const Parts&... parts) {
  return Error(reason::kStepNotApplicable, parts...);
}

// Each pattern of a step is a pass over all names, as a step of its own is.
absl::Status CheckPatternCount(uint64_t count, const Workspace& workspace);

// For steps that add tensors, where an empty pattern is surely an omission.
absl::Status CheckPatternIsSet(absl::string_view pattern);

// For each entry, whether `pattern` matches the `subject` of its name, by
// default all of it. Warns if it never does.
absl::StatusOr<std::vector<bool>> MatchEntries(
    absl::string_view pattern, Workspace& workspace,
    absl::string_view (*subject)(absl::string_view) = nullptr);

// Refuses codes whose scales lie among them, as GGUF's do. A caller may
// rearrange other codes, since it can do the same to their scales.
absl::Status CheckRearrangeable(const Entry& entry);

// Replaces each tensor that `pattern` chooses with the result of `change`.
absl::Status TransformMatches(
    absl::string_view pattern, Workspace& workspace,
    absl::FunctionRef<absl::StatusOr<LazyTensor>(const LazyTensor&)> change);

// Compiles a replacement, and warns if it looks meant for another dialect.
absl::StatusOr<regex::Replacement> CompileReplacement(
    absl::string_view replacement, const regex::Pattern& pattern,
    Workspace& workspace);

// Visits each entry's position and the name that a pattern and a replacement
// give it, which is nothing where there is no match. Warns if none matches.
absl::Status ForEachNewName(
    absl::string_view pattern, absl::string_view replacement,
    Workspace& workspace,
    absl::FunctionRef<absl::Status(size_t, std::optional<std::string>)> visit);

// `axis` as one of [0, rank). A negative one counts from the last.
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);

// Swaps the last two axes.
absl::StatusOr<LazyTensor> Transposed(const LazyTensor& tensor);

// Refuses a value that is not a type of streamed elements.
absl::Status CheckElementType(DataType dtype);

// Whether a cast keeps the kind of number, so that it needs no `any_kind`.
bool IsPlainCast(DataType from, DataType to);

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_STEPS_COMMON_H_
