// Codes and scales are both made from each block's largest magnitude. Those are
// kept once they are known, so that reading a matrix in small ranges costs two
// passes over it, and not one over a block for each range.

#include "core/tensor/fp8_quantization.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/tensor/computation.h"
#include "core/tensor/kernels/scaling.h"

namespace loadstone {
namespace {

constexpr float kLargestFp8 = 448;

// The part of a matrix that shares a scale.
struct ScaleBlock {
  std::string Formula(absl::string_view name) const {
    return absl::StrCat(name, " of ", rows, " by ", columns);
  }

  int64_t rows;
  int64_t columns;
};

// Cuts `tile` of a matrix into the runs of a row that lie in one block. `visit`
// gets a run's first element within `tile`, its length, and the position of its
// block within `blocks`, which is a tile of the grid of blocks.
template <typename Visit>
void ForEachRunInBlock(const Tile& tile, ScaleBlock block, const Tile& blocks,
                       Visit visit) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t block_row = (tile.row + row) / block.rows - blocks.row;
    for (int64_t done = 0; done < tile.columns;) {
      const int64_t column = tile.column + done;
      const int64_t count =
          std::min(tile.columns - done, block.columns - column % block.columns);
      visit(
          row * tile.columns + done, count,
          block_row * blocks.columns + column / block.columns - blocks.column);
      done += count;
    }
  }
}

// The largest magnitude in each block of an F32 matrix.
class BlockMaxima : public Computation {
 public:
  BlockMaxima(const LazyTensor& matrix, ScaleBlock block)
      : Computation({.formula = block.Formula("maxima"),
                     .inputs = {matrix},
                     .rows = Count(matrix.shape()[0], block.rows),
                     .columns = Count(matrix.shape()[1], block.columns),
                     .kept = true}),
        block_(block) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    float* const maxima = memory.Scratch<float>(tile.element_count());
    std::fill_n(maxima, tile.element_count(), 0.0F);
    const Shape& shape = input(0).shape();
    const int64_t first_column = tile.column * block_.columns;
    const int64_t end_column =
        std::min((tile.column + tile.columns) * block_.columns, shape[1]);
    const int64_t end_row =
        std::min((tile.row + tile.rows) * block_.rows, shape[0]);
    // The blocks are read in pieces, since they may be all of the matrix.
    const int64_t most_columns =
        std::min(end_column - first_column, kMostTileElements);
    const int64_t most_rows = kMostTileElements / most_columns;
    for (int64_t row = tile.row * block_.rows; row < end_row;
         row += most_rows) {
      for (int64_t column = first_column; column < end_column;
           column += most_columns) {
        RETURN_IF_ERROR(memory.context().Check());
        RETURN_IF_ERROR(Raise({row, std::min(most_rows, end_row - row), column,
                               std::min(most_columns, end_column - column)},
                              tile, maxima, memory));
      }
    }
    std::memcpy(out, maxima, tile.element_count() * sizeof(float));
    return absl::OkStatus();
  }

 private:
  static int64_t Count(int64_t extent, int64_t side) {
    return static_cast<int64_t>(CeilDivide(extent, side));
  }

  // Raises the `maxima` of the blocks in `tile` to what `piece` of the matrix
  // holds.
  absl::Status Raise(const Tile& piece, const Tile& tile, float* maxima,
                     TileMemory& memory) const {
    const size_t mark = memory.Mark();
    ASSIGN_OR_RETURN(const float* const values,
                     memory.Read<float>(input(0), input(0).shape()[1], piece));
    ForEachRunInBlock(
        piece, block_, tile, [&](int64_t first, int64_t count, int64_t block) {
          maxima[block] =
              kernels::LargestMagnitude(values + first, count, maxima[block]);
        });
    memory.Release(mark);
    return absl::OkStatus();
  }

  const ScaleBlock block_;
};

// Applies a function to each element of a small F32 matrix.
class MappedMaxima : public Computation {
 public:
  using Function = float (*)(float);

  MappedMaxima(std::string formula, const LazyTensor& matrix, Function function)
      : Computation({.formula = std::move(formula),
                     .inputs = {matrix},
                     .rows = matrix.shape()[0],
                     .columns = matrix.shape()[1]}),
        function_(function) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    ASSIGN_OR_RETURN(float* const values,
                     memory.Read<float>(input(0), description().columns, tile));
    std::transform(values, values + tile.element_count(), values, function_);
    std::memcpy(out, values, tile.element_count() * sizeof(float));
    return absl::OkStatus();
  }

 private:
  const Function function_;
};

// An F32 matrix with each block multiplied or divided by its own number.
class RescaledBlocks : public Computation {
 public:
  enum class Operation { kMultiply, kDivide };

  RescaledBlocks(const LazyTensor& matrix, Operation operation,
                 const LazyTensor& numbers, ScaleBlock block)
      : Computation({.formula = block.Formula(operation == Operation::kDivide
                                                  ? "divided blocks"
                                                  : "multiplied blocks"),
                     .inputs = {matrix, numbers},
                     .rows = matrix.shape()[0],
                     .columns = matrix.shape()[1]}),
        operation_(operation),
        block_(block) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    const int64_t row = tile.row / block_.rows;
    const int64_t column = tile.column / block_.columns;
    const Tile blocks{
        row, (tile.row + tile.rows - 1) / block_.rows + 1 - row, column,
        (tile.column + tile.columns - 1) / block_.columns + 1 - column};
    ASSIGN_OR_RETURN(const float* const numbers,
                     memory.Read<float>(input(1), input(1).shape()[1], blocks));
    ASSIGN_OR_RETURN(float* const values,
                     memory.Read<float>(input(0), description().columns, tile));
    ForEachRunInBlock(
        tile, block_, blocks, [&](int64_t first, int64_t count, int64_t block) {
          if (operation_ == Operation::kDivide) {
            kernels::DivideBy(values + first, count, numbers[block]);
          } else {
            kernels::ScaleAndOffset(values + first, count, numbers[block],
                                    -0.0F);
          }
        });
    std::memcpy(out, values, tile.element_count() * sizeof(float));
    return absl::OkStatus();
  }

 private:
  const Operation operation_;
  const ScaleBlock block_;
};

template <typename Kind, typename... Arguments>
absl::StatusOr<LazyTensor> MakeMatrix(const Arguments&... arguments) {
  auto computation = std::make_shared<const Kind>(arguments...);
  Shape shape = {computation->description().rows,
                 computation->description().columns};
  return LazyTensor::Computed(std::move(computation), std::move(shape));
}

// torch divides a number by a tensor by way of the tensor's reciprocal. A block
// of zeros, or one with a NaN, is not scaled.
float BlockFactor(float largest) {
  return largest > 0 ? 1 / largest * kLargestFp8 : 1;
}

// compressed-tensors puts torch.finfo(dtype).eps in place of a scale of 0.
template <int kMantissaBits>
float EpsilonIfZero(float scale) {
  return scale == 0 ? 1.0F / (1 << kMantissaBits) : scale;
}

}  // namespace

absl::StatusOr<Fp8Matrix> QuantizeRowsToFp8(const LazyTensor& matrix) {
  // The library computes in the matrix's type, so each result is rounded to it.
  const DataType dtype = matrix.dtype();
  const ScaleBlock row{1, matrix.shape()[1]};
  ASSIGN_OR_RETURN(const LazyTensor singles, matrix.Cast(DATA_TYPE_F32));
  ASSIGN_OR_RETURN(const LazyTensor maxima,
                   MakeMatrix<BlockMaxima>(singles, row));
  ASSIGN_OR_RETURN(LazyTensor ratios,
                   MakeMatrix<MappedMaxima>(
                       "row scale", maxima,
                       +[](float largest) { return largest / kLargestFp8; }));
  ASSIGN_OR_RETURN(ratios, ratios.Cast(dtype));
  ASSIGN_OR_RETURN(ratios, ratios.Cast(DATA_TYPE_F32));
  const MappedMaxima::Function replace_zero =
      dtype == DATA_TYPE_BF16  ? &EpsilonIfZero<7>
      : dtype == DATA_TYPE_F16 ? &EpsilonIfZero<10>
                               : &EpsilonIfZero<23>;
  ASSIGN_OR_RETURN(
      const LazyTensor divisors,
      MakeMatrix<MappedMaxima>(
          absl::StrCat("epsilon of ", DataTypeName(dtype), " if zero"), ratios,
          replace_zero));
  ASSIGN_OR_RETURN(
      LazyTensor codes,
      MakeMatrix<RescaledBlocks>(singles, RescaledBlocks::Operation::kDivide,
                                 divisors, row));
  ASSIGN_OR_RETURN(codes, codes.Cast(dtype));
  // This cast saturates, where the library clamps.
  ASSIGN_OR_RETURN(codes, codes.Cast(DATA_TYPE_F8_E4M3));
  ASSIGN_OR_RETURN(LazyTensor scales, divisors.Cast(dtype));
  return Fp8Matrix{std::move(codes), std::move(scales)};
}

absl::StatusOr<Fp8Matrix> QuantizeBlocksToFp8(const LazyTensor& matrix,
                                              int64_t side) {
  const ScaleBlock block{side, side};
  ASSIGN_OR_RETURN(const LazyTensor singles, matrix.Cast(DATA_TYPE_F32));
  ASSIGN_OR_RETURN(const LazyTensor maxima,
                   MakeMatrix<BlockMaxima>(singles, block));
  ASSIGN_OR_RETURN(
      const LazyTensor factors,
      MakeMatrix<MappedMaxima>("block factor", maxima, &BlockFactor));
  ASSIGN_OR_RETURN(LazyTensor scales,
                   MakeMatrix<MappedMaxima>(
                       "block scale", maxima, +[](float largest) {
                         return 1 / BlockFactor(largest);
                       }));
  ASSIGN_OR_RETURN(
      LazyTensor codes,
      MakeMatrix<RescaledBlocks>(singles, RescaledBlocks::Operation::kMultiply,
                                 factors, block));
  ASSIGN_OR_RETURN(codes, codes.Cast(DATA_TYPE_F8_E4M3));
  return Fp8Matrix{std::move(codes), std::move(scales)};
}

}  // namespace loadstone
