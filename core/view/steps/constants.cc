// The steps that add elements which no file holds.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/fill.h"
#include "core/view/steps/common.h"
#include "core/view/steps/computed_weights.h"
#include "core/view/steps/plain_entries.h"
#include "core/view/steps/steps.h"

namespace loadstone::view {
namespace {

// Of the floats that saturate, or may. 0 for other types.
int SmallMantissaBits(DataType dtype) {
  switch (dtype) {
    case DATA_TYPE_F4:
      return 1;
    case DATA_TYPE_F6_E3M2:
    case DATA_TYPE_F8_E5M2:
    case DATA_TYPE_F8_E5M2FNUZ:
      return 2;
    case DATA_TYPE_F6_E2M3:
    case DATA_TYPE_F8_E4M3:
    case DATA_TYPE_F8_E4M3FNUZ:
      return 3;
    default:
      return 0;
  }
}

// Whether `kept`, which is `value` after a cast to `dtype`, stands for it. A
// float may be rounded, but may neither overflow nor saturate.
bool IsHeld(double value, double kept, DataType dtype) {
  // From here on, a double may be the rounded form of what the caller wrote.
  constexpr double kFirstInexact = 0x1p53;
  if (!IsFloat(dtype) && KindOf(dtype) != TypeKind::kComplex) {
    return kept == value && std::abs(value) < kFirstInexact;
  }
  if (!std::isfinite(value)) return std::isnan(value) || kept == value;
  if (const int bits = SmallMantissaBits(dtype);
      bits > 0 && std::isfinite(kept)) {
    // Half of the last place, and a little for rounding by way of F32.
    const int exponent = std::ilogb(std::max(std::abs(kept), 1.0));
    return std::abs(kept - value) <= std::ldexp(0.5001, exponent - bits);
  }
  // The coarsest type rounds by up to a third.
  return std::abs(kept - value) <= std::max(std::abs(value) / 3, 0.25);
}

// `values` as a tensor with one axis, converted now so that a value which
// `dtype` cannot hold fails the view and not a read.
absl::StatusOr<LazyTensor> MakeElements(absl::Span<const double> values,
                                        DataType dtype,
                                        const Context& context) {
  const bool is_complex = KindOf(dtype) == TypeKind::kComplex;
  const DataType wide_type = is_complex ? DATA_TYPE_C128 : DATA_TYPE_F64;
  const size_t width = BitWidth(wide_type) / 8;
  const Shape shape = {static_cast<int64_t>(values.size())};
  std::string bytes(values.size() * width, '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    std::memcpy(&bytes[i * width], &values[i], sizeof(double));
  }
  ASSIGN_OR_RETURN(LazyTensor wide,
                   LazyTensor::FromBytes(std::move(bytes), wide_type, shape));
  ASSIGN_OR_RETURN(const LazyTensor cast, wide.Cast(dtype));
  absl::StatusOr<std::string> converted = FillString(cast, context);
  if (HasReason(converted.status(), reason::kValueOutOfRange)) {
    const absl::string_view message = converted.status().message();
    return InvalidStep(message.substr(0, message.find(';')),
                       "; change the value or the type");
  }
  RETURN_IF_ERROR(converted.status());
  ASSIGN_OR_RETURN(LazyTensor elements,
                   LazyTensor::FromBytes(*std::move(converted), dtype, shape));

  ASSIGN_OR_RETURN(wide, elements.Cast(wide_type));
  ASSIGN_OR_RETURN(bytes, FillString(wide, context));
  for (size_t i = 0; i < values.size(); ++i) {
    double kept = 0;
    std::memcpy(&kept, &bytes[i * width], sizeof(kept));
    if (IsHeld(values[i], kept, dtype)) continue;
    return InvalidStep(
        "the type ", DataTypeName(dtype), " cannot hold the value ",
        absl::StrFormat("%.17g", values[i]), "; change the value or the type");
  }
  return elements;
}

absl::StatusOr<LazyTensor> Repeated(const LazyTensor& element, Shape shape) {
  const std::vector<int64_t> strides(shape.size(), 0);
  return element.Strided(std::move(shape), strides, 0);
}

absl::StatusOr<LazyTensor> Padded(const LazyTensor& tensor, const v1::Pad& step,
                                  const LazyTensor& element) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(step.axis(), tensor.rank()));
  const uint64_t extent = tensor.shape()[axis];
  const uint64_t size =
      step.size() != 0 ? step.size() : RoundUp(extent, step.multiple());
  if (size < extent) {
    return NotApplicable("axis ", axis, " is already longer than ", size,
                         "; change `size`, or shorten it with Slice");
  }
  if (size == extent) return tensor;
  Shape shape = tensor.shape();
  shape[axis] = static_cast<int64_t>(size - extent);
  ASSIGN_OR_RETURN(const LazyTensor padding,
                   Repeated(element, std::move(shape)));
  return LazyTensor::Concat({tensor, padding}, axis);
}

}  // namespace

absl::Status Apply(const v1::Pad& step, Workspace& workspace) {
  if ((step.size() == 0) == (step.multiple() == 0)) {
    return InvalidStep("set one of `size` and `multiple`");
  }
  const uint64_t given = step.size() + step.multiple();
  if (!ElementCount({static_cast<int64_t>(given)}).ok()) {
    return InvalidStep("no axis can be as long as ", given);
  }
  // Tied weights stay aliases only if their padding is the very same element.
  std::map<DataType, LazyTensor> elements;
  return TransformPlainMatches(
      step.pattern(), workspace,
      [&](const LazyTensor& tensor) -> absl::StatusOr<LazyTensor> {
        const DataType dtype = tensor.dtype();
        if (!elements.contains(dtype)) {
          ASSIGN_OR_RETURN(
              LazyTensor element,
              MakeElements({step.value()}, dtype, workspace.context()));
          elements.emplace(dtype, std::move(element));
        }
        return Padded(tensor, step, elements.at(dtype));
      });
}

absl::Status Apply(const v1::Constant& step, Workspace& workspace) {
  if (step.name().empty()) return InvalidStep("it needs a `name`");
  RETURN_IF_ERROR(CheckElementType(step.dtype()));
  RETURN_IF_ERROR(
      workspace.limits().rank.Check(step.shape_size(), "the rank of `shape`"));
  const Shape shape(step.shape().begin(), step.shape().end());
  const absl::StatusOr<int64_t> count = ElementCount(shape);
  if (!count.ok()) return InvalidStep(count.status().message());
  if (step.values_size() > 1 && step.values_size() != *count) {
    return InvalidStep("it has ", step.values_size(),
                       " `values`, and the shape ", ShapeText(shape), " has ",
                       *count, " elements; give one for each, or one for all");
  }
  const double zero = 0;
  const absl::Span<const double> values =
      step.values().empty() ? absl::MakeConstSpan(&zero, 1)
                            : absl::MakeConstSpan(step.values());
  ASSIGN_OR_RETURN(const LazyTensor elements,
                   MakeElements(values, step.dtype(), workspace.context()));

  RETURN_IF_ERROR(workspace.AccountPattern());
  if (absl::c_any_of(workspace.entries(), [&](const Entry& entry) {
        return entry.name == step.name();
      })) {
    if (step.if_absent()) return absl::OkStatus();
    return Error(reason::kNameCollision, "there is already a tensor named ",
                 Quote(step.name()),
                 "; set `if_absent` to keep it, or drop it with an earlier "
                 "Select step");
  }
  Entry constant{.name = step.name(), .lineage = {.elements = values.size()}};
  ASSIGN_OR_RETURN(constant.tensor, values.size() == 1
                                        ? Repeated(elements, shape)
                                        : elements.Reshape(shape));
  RETURN_IF_ERROR(AccountComputed(constant, elements.size_bytes(), workspace));
  for (const Entry& entry : workspace.entries()) {
    RETURN_IF_ERROR(workspace.Stage(entry, entry.name));
  }
  RETURN_IF_ERROR(workspace.Stage(std::move(constant), step.name()));
  return workspace.Commit();
}

}  // namespace loadstone::view
