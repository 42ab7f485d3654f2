#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "core/base/status.h"
#include "core/view/steps/common.h"
#include "core/view/steps/steps.h"
#include "core/view/steps/whole_weights.h"

namespace loadstone::view {
namespace {

// Resolves the bounds of a half-open range within [0, size]. A bound beyond
// either end is refused and not clamped, since that hides a wrong model.
absl::StatusOr<std::pair<int64_t, int64_t>> ResolveRange(int64_t start,
                                                         int64_t stop,
                                                         int64_t size,
                                                         const char* unit) {
  const int64_t first = start < 0 ? start + size : start;
  const int64_t end = stop < 0 ? stop + size : stop;
  if (first < 0 || first > end || end > size) {
    return NotApplicable("[", start, ", ", stop, ") is no range within ", size,
                         " ", unit,
                         "; change the bounds or narrow the pattern");
  }
  return std::pair(first, end);
}

absl::StatusOr<LazyTensor> Permuted(const LazyTensor& tensor,
                                    absl::Span<const int> axes) {
  if (axes.empty()) return Transposed(tensor);
  if (axes.size() != tensor.rank()) {
    return NotApplicable("`axes` lists ", axes.size(), " axes at rank ",
                         tensor.rank(), "; list each or narrow the pattern");
  }
  return tensor.Permute(axes);
}

absl::StatusOr<LazyTensor> Reshaped(const LazyTensor& tensor,
                                    const v1::Reshape& step) {
  const Shape& old = tensor.shape();
  ASSIGN_OR_RETURN(
      const auto axes,
      ResolveRange(step.start_axis(),
                   step.has_stop_axis() ? step.stop_axis() : tensor.rank(),
                   tensor.rank(), "axes"));
  const Shape replaced(old.begin() + axes.first, old.begin() + axes.second);
  ASSIGN_OR_RETURN(const int64_t count, ElementCount(replaced));

  Shape extents(step.shape().begin(), step.shape().end());
  const auto inferred = absl::c_find(extents, -1);
  if (inferred != extents.end()) *inferred = 1;
  ASSIGN_OR_RETURN(const int64_t given, ElementCount(extents));
  if (inferred == extents.end() ? count != given
                                : given == 0 || count % given != 0) {
    return NotApplicable("the ", count, " elements of ", ShapeText(replaced),
                         " do not make the shape ", ShapeText(step.shape()),
                         "; change `shape` or narrow the pattern");
  }
  if (inferred != extents.end()) *inferred = count / given;
  extents.insert(extents.begin(), old.begin(), old.begin() + axes.first);
  extents.insert(extents.end(), old.begin() + axes.second, old.end());
  return tensor.Reshape(std::move(extents));
}

absl::StatusOr<Cut> Sliced(const Shape& shape, const v1::Slice& step) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(step.axis(), shape.size()));
  const int64_t extent = shape[axis];
  ASSIGN_OR_RETURN(
      const auto range,
      ResolveRange(step.start(), step.has_stop() ? step.stop() : extent, extent,
                   "elements"));
  return Cut{axis, range.first, range.second};
}

absl::StatusOr<Cut> Sharded(const Shape& shape, const v1::Shard& step) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(step.axis(), shape.size()));
  const uint64_t extent = shape[axis];
  const uint64_t unit = std::max<uint64_t>(step.unit(), 1);
  if (extent % unit != 0) {
    return NotApplicable("axis ", axis, " is not made of whole runs of ", unit,
                         "; change `unit` or narrow the pattern");
  }
  const uint64_t runs = extent / unit;
  if (runs % step.count() == 0) {
    const auto length = static_cast<int64_t>(extent / step.count());
    return Cut{axis, step.index() * length, (step.index() + 1) * length};
  }
  if (step.unit() != 0 && step.count() % runs == 0) {
    const uint64_t run = step.index() / (step.count() / runs);
    return Cut{axis, static_cast<int64_t>(run * unit),
               static_cast<int64_t>((run + 1) * unit)};
  }
  return NotApplicable(
      "the ", runs,
      step.unit() == 0 ? " elements" : absl::StrCat(" runs of ", unit),
      " along axis ", axis, " do not divide into ", step.count(),
      " equal parts; change `count`, or cut uneven parts with Slice");
}

absl::Status CutMatches(
    const std::string& pattern, Workspace& workspace,
    absl::FunctionRef<absl::StatusOr<Cut>(const Shape&)> choose) {
  return WithWholeWeights({pattern}, workspace, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<bool> chosen,
                     MatchEntries(pattern, workspace));
    for (size_t i = 0; i < chosen.size(); ++i) {
      Entry& entry = workspace.entries()[i];
      if (!chosen[i] || !entry.tensor.has_value()) continue;
      RETURN_IF_ERROR(workspace.context().Check());
      RETURN_IF_ERROR(CutEntry(entry, workspace, choose));
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status Apply(const v1::Permute& step, Workspace& workspace) {
  const int rank = step.axes_size();
  RETURN_IF_ERROR(workspace.limits().rank.Check(rank, "the number of `axes`"));
  std::vector<int> axes;
  for (const int axis : step.axes()) {
    const absl::StatusOr<int> resolved = ResolveAxis(axis, rank);
    if (!resolved.ok() || absl::c_linear_search(axes, *resolved)) {
      return InvalidStep(
          "`axes` is ",
          ShapeText(Shape(step.axes().begin(), step.axes().end())),
          "; it must name each axis from 0 to ", rank - 1, " once");
    }
    axes.push_back(*resolved);
  }
  return TransformMatches(
      step.pattern(), workspace,
      [&](const LazyTensor& tensor) { return Permuted(tensor, axes); });
}

absl::Status Apply(const v1::Reshape& step, Workspace& workspace) {
  RETURN_IF_ERROR(
      workspace.limits().rank.Check(step.shape_size(), "the rank of `shape`"));
  if (absl::c_count(step.shape(), -1) > 1 ||
      absl::c_any_of(step.shape(),
                     [](int64_t extent) { return extent < -1; })) {
    return InvalidStep("`shape` is ", ShapeText(step.shape()),
                       "; extents cannot be negative, but for a single -1");
  }
  return TransformMatches(
      step.pattern(), workspace,
      [&](const LazyTensor& tensor) { return Reshaped(tensor, step); });
}

absl::Status Apply(const v1::Slice& step, Workspace& workspace) {
  return CutMatches(step.pattern(), workspace,
                    [&](const Shape& shape) { return Sliced(shape, step); });
}

absl::Status Apply(const v1::Shard& step, Workspace& workspace) {
  if (step.index() >= step.count()) {
    return InvalidStep("`index` is ", step.index(), " and `count` is ",
                       step.count(),
                       "; `index` starts at 0 and must be below `count`");
  }
  return CutMatches(step.pattern(), workspace,
                    [&](const Shape& shape) { return Sharded(shape, step); });
}

}  // namespace loadstone::view
