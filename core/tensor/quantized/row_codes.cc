#include "core/tensor/quantized/row_codes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/tensor/computation.h"
#include "core/tensor/kernels/float_casts.h"

namespace loadstone {
namespace {

// The value of each of the format's codes.
void FillCodeTable(const CodeFormat& format, float* table) {
  const int count = 1 << format.layout.bits;
  if (format.meaning == CodeFormat::kUnsigned ||
      format.meaning == CodeFormat::kOffset) {
    const int first = format.meaning == CodeFormat::kOffset ? -count / 2 : 0;
    std::iota(table, table + count, static_cast<float>(first));
    return;
  }
  std::array<uint8_t, 256> codes;
  std::iota(codes.begin(), codes.end(), 0);
  using kernels::SmallFloat;
  kernels::SmallFloatToF32(
      format.meaning == CodeFormat::kE2M1   ? SmallFloat::kE2M1
      : format.meaning == CodeFormat::kE4M3 ? SmallFloat::kE4M3
                                            : SmallFloat::kE8M0,
      reinterpret_cast<const char*>(codes.data()),
      reinterpret_cast<char*>(table), count);
}

// The part of a grid that one tile needs.
class GridWindow {
 public:
  // The tile's rows run through matrices of `matrix_rows` each.
  absl::Status Read(const std::optional<Grid>& grid, int64_t matrix_rows,
                    const Tile& tile, TileMemory& memory) {
    if (!grid.has_value()) return absl::OkStatus();
    matrix_rows_ = matrix_rows;
    block_rows_ = grid->block_rows;
    first_row_ = GridRow(tile.row);
    const int64_t column = tile.column / grid->block_columns;
    columns_ =
        CeilDivide(tile.column + tile.columns, grid->block_columns) - column;
    const int64_t rows = GridRow(tile.row + tile.rows - 1) - first_row_ + 1;
    ASSIGN_OR_RETURN(
        values_, memory.Read<float>(grid->values, grid->values.shape().back(),
                                    {first_row_, rows, column, columns_}));
    return absl::OkStatus();
  }

  // For the weight's row `row`. Null if there is no grid.
  const float* Row(int64_t row) const {
    if (values_ == nullptr) return nullptr;
    return values_ + (GridRow(row) - first_row_) * columns_;
  }
  int64_t columns() const { return columns_; }

 private:
  int64_t GridRow(int64_t row) const {
    return row / matrix_rows_ * CeilDivide(matrix_rows_, block_rows_) +
           row % matrix_rows_ / block_rows_;
  }

  const float* values_ = nullptr;
  int64_t matrix_rows_ = 1;
  int64_t block_rows_ = 1;
  int64_t first_row_ = 0;
  int64_t columns_ = 0;
};

class RowDecoder : public Computation {
 public:
  RowDecoder(Description description, RowCodes weight)
      : Computation(std::move(description)), weight_(std::move(weight)) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    if (weight_.check.has_value()) {
      RETURN_IF_ERROR(
          memory.Read<char>(*weight_.check, 1, {0, 1, 0, 1}).status());
    }
    if (!weight_.group_index.has_value()) {
      return ComputeRows(tile, tile, nullptr, memory, out);
    }
    ASSIGN_OR_RETURN(
        const int64_t* const groups,
        memory.Read<int64_t>(*weight_.group_index, description().columns,
                             {0, 1, tile.column, tile.columns}));
    const int64_t group_count = weight_.scales->values.shape().back();
    for (int64_t i = 0; i < tile.columns; ++i) {
      if (groups[i] < 0 || groups[i] >= group_count) {
        return GroupOutOfRange(groups[i], group_count);
      }
    }
    // Any column may take any group, so whole rows of the grids are read, and
    // as few at a time as keeps them to the size of a tile.
    const int64_t step = std::max<int64_t>(kMostTileElements / group_count, 1);
    const size_t mark = memory.Mark();
    for (int64_t done = 0; done < tile.rows; done += step) {
      const int64_t rows = std::min(step, tile.rows - done);
      memory.Release(mark);
      RETURN_IF_ERROR(ComputeRows(
          {tile.row + done, rows, tile.column, tile.columns},
          {tile.row + done, rows, 0,
           group_count * weight_.scales->block_columns},
          groups, memory, out + done * tile.columns * sizeof(float)));
    }
    return absl::OkStatus();
  }

 private:
  // Reads the grids where they cover `scaled`. `groups` may be null.
  absl::Status ComputeRows(const Tile& tile, const Tile& scaled,
                           const int64_t* groups, TileMemory& memory,
                           char* out) const {
    const int64_t matrix_rows = weight_.shape[weight_.shape.size() - 2];
    GridWindow scales, zeros, biases, global;
    RETURN_IF_ERROR(scales.Read(weight_.scales, matrix_rows, scaled, memory));
    RETURN_IF_ERROR(zeros.Read(weight_.zeros, matrix_rows, scaled, memory));
    RETURN_IF_ERROR(biases.Read(weight_.biases, matrix_rows, scaled, memory));
    RETURN_IF_ERROR(global.Read(weight_.global_scale, matrix_rows,
                                {tile.row, tile.rows, 0, 1}, memory));
    ASSIGN_OR_RETURN(const float* const table, ReadTable(memory));

    const LazyTensor& codes = weight_.codes;
    const Encoding::Axis packing = weight_.format.Along(0, codes.dtype());
    const int64_t row_length = codes.element_count() / description().rows;
    const int64_t first = tile.column / packing.block * packing.length;
    const int64_t length = std::min<int64_t>(
        CeilDivide(tile.columns, packing.block) * packing.length,
        row_length - first);
    ASSIGN_OR_RETURN(
        const uint8_t* const stored,
        memory.Read<uint8_t>(codes, row_length,
                             {tile.row, tile.rows, first, length}));
    const int64_t stored_row_bytes = length * BitWidth(codes.dtype()) / 8;

    float* const row_scales = memory.Scratch<float>(scales.columns());
    float* const column_scales = memory.Scratch<float>(tile.columns);
    float* const column_zeros = memory.Scratch<float>(tile.columns);
    float* const values = memory.Scratch<float>(tile.columns);
    const float one = 1;
    for (int64_t i = 0; i < tile.rows; ++i) {
      const int64_t row = tile.row + i;
      kernels::RowFactors factors{.scales = &one};
      if (weight_.scales.has_value()) {
        const auto block = static_cast<size_t>(weight_.scales->block_columns);
        factors = {scales.Row(row), zeros.Row(row), biases.Row(row), block,
                   static_cast<size_t>(tile.column) % block};
      }
      if (const float* const overall = global.Row(row)) {
        for (int64_t j = 0; j < scales.columns(); ++j) {
          row_scales[j] = weight_.divides_by_global
                              ? factors.scales[j] / *overall
                              : factors.scales[j] * *overall;
        }
        factors.scales = row_scales;
      }
      if (groups != nullptr) {
        for (int64_t j = 0; j < tile.columns; ++j) {
          column_scales[j] = factors.scales[groups[j]];
          column_zeros[j] = factors.zeros ? factors.zeros[groups[j]] : 0;
        }
        factors = {.scales = column_scales, .zeros = column_zeros, .block = 1};
      }
      char* const row_out = out + i * tile.columns * sizeof(float);
      DecodeRow(stored + i * stored_row_bytes, table, tile.columns, factors,
                values, row_out);
      if (weight_.then_times != 1) {
        std::memcpy(values, row_out, tile.columns * sizeof(float));
        kernels::ScaleFloats(values, tile.columns,
                             {.scales = &weight_.then_times}, row_out);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<float*> ReadTable(TileMemory& memory) const {
    const int64_t count = int64_t{1} << weight_.format.layout.bits;
    if (weight_.code_book.has_value()) {
      return memory.Read<float>(*weight_.code_book, count, {0, 1, 0, count});
    }
    float* const table = memory.Scratch<float>(count);
    if (weight_.format.meaning != CodeFormat::kElements) {
      FillCodeTable(weight_.format, table);
    }
    return table;
  }

  void DecodeRow(const uint8_t* codes, const float* table, int64_t count,
                 const kernels::RowFactors& factors, float* scratch,
                 char* out) const {
    const CodeFormat& format = weight_.format;
    if (format.meaning == CodeFormat::kElements) {
      kernels::ScaleFloats(reinterpret_cast<const float*>(codes), count,
                           factors, out);
    } else if (format.meaning == CodeFormat::kE4M3 &&
               factors.zeros == nullptr && factors.biases == nullptr) {
      kernels::ScaleE4M3(codes, count, factors, out);
    } else if (format.layout.bits == 4 &&
               (factors.block % 2 == 0 || !weight_.scales.has_value())) {
      kernels::ScaleNibbles(codes, format.layout.high_first, table, count,
                            factors, out);
    } else {
      kernels::LookUpFields(codes, format.layout, table, count, scratch);
      kernels::ScaleFloats(scratch, count, factors, out);
    }
  }

  const RowCodes weight_;
};

// Casts `tensor`, if there is one, and lists it as an input.
absl::Status AddInput(std::optional<LazyTensor>& tensor, DataType dtype,
                      Computation::Description& matrix) {
  absl::StrAppend(&matrix.formula, tensor.has_value() ? " input" : " none");
  if (!tensor.has_value()) return absl::OkStatus();
  ASSIGN_OR_RETURN(tensor, tensor->Cast(dtype));
  matrix.inputs.push_back(*tensor);
  return absl::OkStatus();
}

}  // namespace

Encoding::Axis CodeFormat::Along(int weight_axis, DataType dtype) const {
  if (meaning == kElements) return {weight_axis};
  const int width = BitWidth(dtype);
  if (layout.pads_words) return {weight_axis, width / layout.bits, 1};
  const int common = std::gcd(width, layout.bits);
  return {weight_axis, width / common, layout.bits / common};
}

absl::StatusOr<Grid> Grid::Of(const LazyTensor& values,
                              const std::vector<Encoding::Axis>& axes,
                              const Shape& shape) {
  const size_t rank = shape.size();
  // By default one value spans a matrix, and is repeated for each.
  Shape blocks(rank, 1);
  for (const size_t axis : {rank - 2, rank - 1}) {
    blocks[axis] = std::max<int64_t>(shape[axis], 1);
  }
  std::vector<int64_t> strides(rank, 0);
  int64_t stride = 1;
  for (size_t i = axes.size(); i-- > 0; stride *= values.shape()[i]) {
    if (axes[i].weight_axis == Encoding::Axis::kNone) continue;
    blocks[axes[i].weight_axis] = axes[i].block;
    strides[axes[i].weight_axis] = stride;
  }
  Shape extents(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    extents[axis] = CeilDivide(shape[axis], blocks[axis]);
  }
  ASSIGN_OR_RETURN(LazyTensor grid, values.Cast(DATA_TYPE_F32));
  ASSIGN_OR_RETURN(grid, grid.Strided(std::move(extents), strides, 0));
  return Grid{std::move(grid), blocks[rank - 2], blocks[rank - 1]};
}

absl::StatusOr<LazyTensor> RowCodes::Decode() const {
  RowCodes weight = *this;
  if (format.meaning == CodeFormat::kElements) {
    if (codes.dtype() == DATA_TYPE_F8_E4M3) {
      weight.format = {CodeFormat::kE4M3, {.bits = 8}};
    } else {
      ASSIGN_OR_RETURN(weight.codes, codes.Cast(DATA_TYPE_F32));
    }
  }
  const kernels::FieldLayout& layout = weight.format.layout;
  ASSIGN_OR_RETURN(const int64_t rows,
                   ElementCount(absl::MakeSpan(shape).first(shape.size() - 1)));
  Computation::Description matrix{
      .formula = absl::StrCat(
          "row codes ", weight.format.meaning, " ", layout.bits, " ",
          layout.pads_words, layout.high_first, divides_by_global, " ",
          std::bit_cast<uint32_t>(then_times), " ", ShapeText(shape)),
      .inputs = {weight.codes},
      .rows = rows,
      .columns = shape.back(),
      .granule_columns = weight.format.Along(0, weight.codes.dtype()).block};
  for (const auto* grid : {&scales, &zeros, &biases, &global_scale}) {
    absl::StrAppend(&matrix.formula, " grid");
    if (!grid->has_value()) continue;
    absl::StrAppend(&matrix.formula, " ", (*grid)->block_rows, " ",
                    (*grid)->block_columns);
    matrix.inputs.push_back((*grid)->values);
  }
  RETURN_IF_ERROR(AddInput(weight.code_book, DATA_TYPE_F32, matrix));
  RETURN_IF_ERROR(AddInput(weight.group_index, DATA_TYPE_I64, matrix));
  RETURN_IF_ERROR(AddInput(weight.check, DATA_TYPE_F32, matrix));
  return LazyTensor::Computed(
      std::make_shared<const RowDecoder>(std::move(matrix), std::move(weight)),
      shape);
}

absl::StatusOr<LazyTensor> DecodeBytes(const LazyTensor& bytes,
                                       CodeFormat::Meaning meaning) {
  ASSIGN_OR_RETURN(const LazyTensor values,
                   RowCodes{.codes = bytes,
                            .format = {meaning, {.bits = 8}},
                            .shape = {1, bytes.element_count()}}
                       .Decode());
  return values.Reshape(bytes.shape());
}

absl::Status GroupOutOfRange(int64_t group, int64_t groups) {
  return Error(reason::kFileMalformed, "a weight's g_idx names group ", group,
               ", where its scales have ", groups,
               "; check the file, and that its config's desc_act or actorder "
               "is right");
}

}  // namespace loadstone
