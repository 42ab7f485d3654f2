#include "core/codegen/burn/weights.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "core/base/status.h"
#include "core/tensor/fill.h"

namespace loadstone::burn {

namespace {

constexpr int64_t kScanElements = 1 << 16;

double LargestFinite(DataType dtype) {
  switch (dtype) {
    case DATA_TYPE_F16:
      return 65504;
    case DATA_TYPE_BF16:
      return 0x1.FEp127;
    case DATA_TYPE_F32:
      return std::numeric_limits<float>::max();
    default:
      return std::numeric_limits<double>::max();
  }
}

absl::StatusOr<bool> Fits(const LazyTensor& tensor, DataType precision,
                          const Context& context) {
  const double largest = LargestFinite(precision);
  if (LargestFinite(tensor.dtype()) <= largest) return true;
  ASSIGN_OR_RETURN(const LazyTensor doubles, tensor.Cast(DATA_TYPE_F64));
  std::vector<double> values;
  for (int64_t at = 0; at < tensor.element_count(); at += kScanElements) {
    RETURN_IF_ERROR(context.Check());
    values.resize(std::min(kScanElements, tensor.element_count() - at));
    const absl::Span<char> bytes(reinterpret_cast<char*>(values.data()),
                                 values.size() * sizeof(double));
    RETURN_IF_ERROR(Fill(doubles, at * sizeof(double), bytes, context));
    for (const double value : values) {
      if (std::fabs(value) > largest && std::isfinite(value)) return false;
    }
  }
  return true;
}

absl::StatusOr<LazyTensor> AsStored(const LazyTensor& tensor,
                                    DataType precision,
                                    const Context& context) {
  if (precision == DATA_TYPE_UNSPECIFIED || !IsFloat(tensor.dtype()))
    return tensor;
  ASSIGN_OR_RETURN(const bool fits, Fits(tensor, precision, context));
  return fits ? tensor.Cast(precision) : tensor;
}

}  // namespace

absl::StatusOr<StoredWeights> CollectWeights(absl::Span<const Weight> weights,
                                             DataType precision,
                                             const Context& context) {
  StoredWeights stored;
  bool converted = false;
  for (const Weight& weight : weights) {
    RETURN_IF_ERROR(context.Check());
    ASSIGN_OR_RETURN(LazyTensor tensor,
                     AsStored(weight.tensor, precision, context));
    if (IsFloat(weight.dtype)) stored.float_types[weight.member] = weight.dtype;
    converted |= tensor.dtype() != weight.dtype;
    stored.tensors.push_back({weight.member, std::move(tensor)});
  }
  if (!converted) stored.float_types.clear();
  return stored;
}

}  // namespace loadstone::burn
