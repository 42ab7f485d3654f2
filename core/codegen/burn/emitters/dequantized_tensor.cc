#include "core/codegen/burn/emitters/dequantized_tensor.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/status.h"
#include "core/graph/ir/constant.h"
#include "core/tensor/computation.h"
#include "core/tensor/recipe.h"

namespace loadstone::burn {

namespace {

// Each has its own tiles in memory while the tensor is read. A MatMulNBits
// takes three.
constexpr int64_t kMaxNestedComputations = 4;

// Of codes, zero points and scales that are F32 and of one shape.
class ShiftAndScale : public Computation {
 public:
  using Computation::Computation;

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    const auto read = [&](size_t index) {
      return memory.Read<float>(input(index), description().columns, tile);
    };
    ASSIGN_OR_RETURN(const float* const codes, read(0));
    ASSIGN_OR_RETURN(const float* const zeros, read(1));
    ASSIGN_OR_RETURN(const float* const scales, read(2));
    for (int64_t i = 0; i < tile.element_count(); ++i) {
      const float value = (codes[i] - zeros[i]) * scales[i];
      std::memcpy(out + i * sizeof(value), &value, sizeof(value));
    }
    return absl::OkStatus();
  }
};

// Whether what `recipe` computes comes out in the order in which it is
// computed.
bool KeepsComputedOrder(const Recipe& recipe) {
  if (recipe.cost() == 0) return true;
  if (const auto* converted = recipe.As<Recipe::Converted>()) {
    return KeepsComputedOrder(*converted->source);
  }
  const auto* strided = recipe.As<Recipe::Strided>();
  const auto is_outer = [](const BoxAxis& a, const BoxAxis& b) {
    return a.in_stride > b.in_stride;
  };
  return strided == nullptr ||
         (absl::c_is_sorted(strided->box.axes, is_outer) &&
          KeepsComputedOrder(*strided->source));
}

// There is one of each, as tensors are equal only if they read the same bytes.
const LazyTensor& ZeroOrOne(int number) {
  static const auto* const kNumbers =
      new std::array{graph::Constant::Float(0), graph::Constant::Float(1)};
  return (*kNumbers)[number].tensor();
}

// `parameter` as F32 for each element of `shape`.
absl::StatusOr<LazyTensor> SpreadOver(const Shape& shape,
                                      const LazyTensor& parameter, int64_t axis,
                                      int64_t block) {
  ASSIGN_OR_RETURN(const LazyTensor floats, parameter.Cast(DATA_TYPE_F32));
  const int64_t rank = std::ssize(shape);
  std::vector<int64_t> strides(rank);
  if (floats.element_count() == 1) return floats.Strided(shape, strides, 0);
  if (axis < 0) axis += rank;
  absl::Status misfit = Error(reason::kCodegenUnsupported,
                              "a scale or zero point has the wrong shape");
  if (axis < 0 || axis >= rank) return misfit;
  if (block == 0) {
    if (floats.shape() != Shape{shape[axis]}) return misfit;
    strides[axis] = 1;
    return floats.Strided(shape, strides, 0);
  }
  block = std::min(block, shape[axis]);
  Shape blocks = shape;
  blocks[axis] = (shape[axis] + block - 1) / block;
  if (floats.shape() != blocks) return misfit;
  // Repeat each along an axis of its own, merge that, and cut the last block.
  int64_t stride = 1;
  for (int64_t i = rank - 1; i >= 0; --i) {
    strides[i] = std::exchange(stride, stride * blocks[i]);
  }
  Shape repeated = blocks;
  repeated.insert(repeated.begin() + axis + 1, block);
  strides.insert(strides.begin() + axis + 1, 0);
  ASSIGN_OR_RETURN(const LazyTensor spread,
                   floats.Strided(repeated, strides, 0));
  blocks[axis] *= block;
  ASSIGN_OR_RETURN(const LazyTensor merged, spread.Reshape(blocks));
  return merged.Slice(static_cast<int>(axis), 0, shape[axis]);
}

}  // namespace

absl::StatusOr<LazyTensor> DequantizedTensor(const LazyTensor& codes,
                                             const LazyTensor* zero,
                                             const LazyTensor* scale,
                                             int64_t axis, int64_t block) {
  // A read in another order computes the gaps between its elements too, and
  // that waste would multiply with each such step.
  if (codes.recipe().cost() >= kMaxNestedComputations ||
      !KeepsComputedOrder(codes.recipe())) {
    return Error(reason::kCodegenUnsupported,
                 "the weight would take too long to compute");
  }
  const Shape& shape = codes.shape();
  ASSIGN_OR_RETURN(LazyTensor floats, codes.Cast(DATA_TYPE_F32));
  if (codes.element_count() == 0) return floats;
  ASSIGN_OR_RETURN(LazyTensor zeros,
                   SpreadOver(shape, zero ? *zero : ZeroOrOne(0), axis, block));
  ASSIGN_OR_RETURN(
      LazyTensor scales,
      SpreadOver(shape, scale ? *scale : ZeroOrOne(1), axis, block));
  const int64_t columns = shape.empty() ? 1 : shape.back();
  return LazyTensor::Computed(
      std::make_shared<ShiftAndScale>(Computation::Description{
          .formula = "(codes - zeros) * scales",
          .inputs = {std::move(floats), std::move(zeros), std::move(scales)},
          .rows = codes.element_count() / columns,
          .columns = columns}),
      shape);
}

}  // namespace loadstone::burn
