#include "core/values/diff.h"

#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/values/compare.h"
#include "core/values/origins.h"
#include "core/values/pieces.h"
#include "core/values/step_writer.h"

namespace loadstone::values {
namespace {

// The tensors of one name. One of the two may be null.
struct Namesakes {
  const NamedTensor* a = nullptr;
  const NamedTensor* b = nullptr;
};

std::vector<Namesakes> PairByName(absl::Span<const NamedTensor> a,
                                  absl::Span<const NamedTensor> b) {
  std::vector<Namesakes> pairs;
  while (!a.empty() || !b.empty()) {
    Namesakes& pair = pairs.emplace_back();
    if (!a.empty() && (b.empty() || !NaturalLess(b[0].name, a[0].name))) {
      pair.a = a.data();
    }
    if (!b.empty() && (a.empty() || !NaturalLess(a[0].name, b[0].name))) {
      pair.b = b.data();
    }
    if (pair.a != nullptr) a.remove_prefix(1);
    if (pair.b != nullptr) b.remove_prefix(1);
  }
  return pairs;
}

bool HaveComparableValues(const Namesakes& pair) {
  if (pair.a == nullptr || pair.b == nullptr) return false;
  const LazyTensor& a = *pair.a->tensor;
  const LazyTensor& b = *pair.b->tensor;
  return a.shape() == b.shape() &&
         (KindOf(a.dtype()) == TypeKind::kComplex) ==
             (KindOf(b.dtype()) == TypeKind::kComplex);
}

void DescribeType(const LazyTensor& tensor, v1::TensorDiff::Type& type) {
  type.set_dtype(tensor.dtype());
  type.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
}

// Gives nothing for tensors that are equal.
absl::StatusOr<std::optional<v1::TensorDiff>> DiffNamesakes(
    const Namesakes& pair, const v1::DiffModelsRequest& request, Scan& scan) {
  v1::TensorDiff diff;
  diff.set_name((pair.a != nullptr ? pair.a : pair.b)->name);
  if (pair.a != nullptr) DescribeType(*pair.a->tensor, *diff.mutable_a());
  if (pair.b != nullptr) DescribeType(*pair.b->tensor, *diff.mutable_b());
  if (pair.a == nullptr || pair.b == nullptr) {
    diff.set_kind(pair.b == nullptr ? v1::TensorDiff::KIND_ONLY_IN_A
                                    : v1::TensorDiff::KIND_ONLY_IN_B);
    return diff;
  }
  const LazyTensor& a = *pair.a->tensor;
  const LazyTensor& b = *pair.b->tensor;
  if (!HaveComparableValues(pair)) {
    diff.set_kind(a.shape() != b.shape() ? v1::TensorDiff::KIND_SHAPE
                                         : v1::TensorDiff::KIND_DTYPE);
    return diff;
  }

  ASSIGN_OR_RETURN(
      const Difference difference,
      CompareValues(
          a, b, diff.name(),
          {request.absolute_tolerance(), request.relative_tolerance()}, scan));
  diff.set_max_absolute_difference(difference.max_absolute);
  diff.set_max_relative_difference(difference.max_relative);
  diff.set_differing_count(difference.differing_count);
  if (a.dtype() != b.dtype() && !request.ignore_dtypes()) {
    diff.set_kind(v1::TensorDiff::KIND_DTYPE);
  } else if (difference.differing_count > 0) {
    diff.set_kind(v1::TensorDiff::KIND_VALUES);
  } else if (difference.max_absolute > 0) {
    diff.set_kind(v1::TensorDiff::KIND_WITHIN_TOLERANCE);
  } else {
    return std::nullopt;
  }
  return diff;
}

absl::Status CheckReadable(const ResolvedView& view) {
  RETURN_IF_ERROR(view.CheckFits());
  return view.CheckAllSupported();
}

uint64_t WholePiecesBytes(const ResolvedView& view) {
  uint64_t bytes = 0;
  for (const NamedTensor& tensor : view.tensors()) bytes += PieceBytes(tensor);
  return bytes;
}

}  // namespace

absl::StatusOr<ModelDiff> DiffViews(const ResolvedView& a,
                                    const ResolvedView& b,
                                    const v1::DiffModelsRequest& request,
                                    Scan& scan) {
  for (const double tolerance :
       {request.absolute_tolerance(), request.relative_tolerance()}) {
    if (!std::isfinite(tolerance) || tolerance < 0) {
      return Error(reason::kInvalidRequest, "a tolerance is ", tolerance,
                   "; give a finite number that is not negative");
    }
  }
  RETURN_IF_ERROR(Annotate(CheckReadable(a), "model A"));
  RETURN_IF_ERROR(Annotate(CheckReadable(b), "model B"));
  // Chunks, messages, and the search along one tensor's axis.
  constexpr uint64_t kScratchBytes = 24 * kMiB;
  RETURN_IF_ERROR(
      scan.Reserve(kScratchBytes + WholePiecesBytes(a) + WholePiecesBytes(b)));

  const std::vector<Namesakes> pairs = PairByName(a.tensors(), b.tensors());
  for (const Namesakes& pair : pairs) {
    if (!HaveComparableValues(pair)) continue;
    scan.Expect(pair.a->tensor->size_bytes() + pair.b->tensor->size_bytes());
  }
  ModelDiff result;
  for (const Namesakes& pair : pairs) {
    RETURN_IF_ERROR(scan.context().Check());
    ASSIGN_OR_RETURN(auto diff, DiffNamesakes(pair, request, scan));
    if (diff.has_value()) result.tensors.push_back(*std::move(diff));
  }
  result.equal_count = pairs.size() - result.tensors.size();

  RETURN_IF_ERROR(FindOrigins(a, b, absl::MakeSpan(result.tensors), scan));
  for (const v1::TensorDiff& diff : result.tensors) {
    if (diff.kind() == v1::TensorDiff::KIND_WITHIN_TOLERANCE) continue;
    result.agree = false;
    if (diff.has_b() && !diff.has_origin()) ++result.unexplained_count;
  }
  if (!result.agree) result.steps = WriteSteps(a, b, result.tensors);
  return result;
}

}  // namespace loadstone::values
