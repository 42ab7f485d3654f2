#include "core/tensor/fp8_encoding.h"

#include <cstring>
#include <memory>
#include <utility>

#include "core/base/status.h"
#include "core/tensor/computation.h"

namespace loadstone {
namespace {

// Its granule is the block that shares a scale.
class ScaledFp8 : public Computation {
 public:
  using Computation::Computation;

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    const Description& matrix = description();
    ASSIGN_OR_RETURN(float* const values,
                     memory.Read<float>(input(0), matrix.columns, tile));
    const Shape& grid = input(1).shape();
    ASSIGN_OR_RETURN(
        const float* const scales,
        memory.Read<float>(input(1), grid[1], {0, grid[0], 0, grid[1]}));
    for (int64_t i = 0; i < tile.element_count(); ++i) {
      const int64_t row = tile.row + i / tile.columns;
      const int64_t column = tile.column + i % tile.columns;
      values[i] *= scales[row / matrix.granule_rows * grid[1] +
                          column / matrix.granule_columns];
    }
    std::memcpy(out, values, tile.element_count() * sizeof(float));
    return absl::OkStatus();
  }
};

absl::StatusOr<LazyTensor> DecodeFp8(const Encoding& encoding) {
  const Encoding::Part& scale = encoding.parts[1];
  const auto side = [&](int axis) {
    return scale.axes[axis].weight_axis == Encoding::Axis::kNone
               ? encoding.shape[axis]
               : scale.axes[axis].block;
  };
  ASSIGN_OR_RETURN(LazyTensor codes, encoding.codes().Cast(DATA_TYPE_F32));
  ASSIGN_OR_RETURN(LazyTensor scales, scale.tensor.Cast(DATA_TYPE_F32));
  return LazyTensor::Computed(
      std::make_shared<const ScaledFp8>(Computation::Description{
          .formula = "fp8",
          .inputs = {std::move(codes), std::move(scales)},
          .rows = encoding.shape[0],
          .columns = encoding.shape[1],
          .granule_rows = side(0),
          .granule_columns = side(1)}),
      encoding.shape);
}

}  // namespace

Encoding Fp8Encoding(std::string codes_name, LazyTensor codes,
                     std::string scales_name, LazyTensor scales,
                     int64_t block_rows, int64_t block_columns) {
  const auto shared_by = [](int axis, int64_t block) {
    return block == 0 ? Encoding::Axis{} : Encoding::Axis{axis, block, 1, true};
  };
  Encoding encoding{.scheme = "fp8", .shape = codes.shape()};
  encoding.parts.push_back({std::move(codes_name),
                            std::move(codes),
                            Encoding::Role::kCodes,
                            {{.weight_axis = 0}, {.weight_axis = 1}}});
  encoding.parts.push_back(
      {std::move(scales_name),
       std::move(scales),
       Encoding::Role::kFactors,
       {shared_by(0, block_rows), shared_by(1, block_columns)}});
  encoding.decode = DecodeFp8;
  return encoding;
}

}  // namespace loadstone
