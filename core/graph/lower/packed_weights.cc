// The operators whose weights are codes of 2, 4 or 8 bits packed into bytes.

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/graph/lower/rules.h"
#include "core/io/byte_file.h"
#include "core/tensor/fill.h"

namespace loadstone::graph::lower {
namespace {

// The bytes of a tensor, so that they can be read as another type.
class TensorBytes final : public ByteFile {
 public:
  explicit TensorBytes(LazyTensor tensor) : tensor_(std::move(tensor)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return tensor_.size_bytes(); }
  // No folder holds this file, so it never enters a fingerprint.
  const std::string& identity() const override { return name_; }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    for (const ReadRange& range : ranges) {
      RETURN_IF_ERROR(Fill(tensor_, range.offset, range.destination, context));
    }
    return absl::OkStatus();
  }

  const std::string name_ = "packed weights";
  const LazyTensor tensor_;
};

int64_t WholeParts(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

// The codes in `packed` as U8 of `shape`. It holds `rows` rows of `columns`
// codes, first in the low bits, and each row is padded to whole bytes.
absl::StatusOr<LazyTensor> Unpacked(const LazyTensor& packed, int64_t bits,
                                    int64_t rows, int64_t columns,
                                    Shape shape) {
  const int64_t row_bytes = WholeParts(columns * bits, 8);
  if (packed.dtype() != DATA_TYPE_U8 || packed.element_count() % rows != 0 ||
      packed.element_count() / rows != row_bytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it must be U8, with ", rows, " rows of ", row_bytes, " bytes"));
  }
  if (bits == 8) return packed.Reshape(std::move(shape));
  ASSIGN_OR_RETURN(LazyTensor codes,
                   LazyTensor::Stored(std::make_shared<TensorBytes>(packed), 0,
                                      bits == 4 ? DATA_TYPE_U4 : DATA_TYPE_U2,
                                      {rows, row_bytes * 8 / bits}));
  ASSIGN_OR_RETURN(codes, codes.Cast(DATA_TYPE_U8));
  ASSIGN_OR_RETURN(codes, codes.Slice(1, 0, columns));
  return codes.Reshape(std::move(shape));
}

int64_t ReadBits(Lowering& node) {
  const int64_t bits = node.Int("bits", 4);
  if (bits == 2 || bits == 4 || bits == 8) return bits;
  node.Refuse("bits=", bits, " is not supported");
  return 8;
}

// The weights are dequantised as a matrix with a row for each block.
void MatMulNBits(Lowering& node) {
  // It only permits a runtime to round the other operand.
  node.Accept("accuracy_level");
  node.Expect("weight_prepacked", 0);
  const int64_t inputs = node.Count("K");
  const int64_t outputs = node.Count("N");
  const int64_t block_size = node.Count("block_size");
  const int64_t bits = ReadBits(node);
  if (node.Has(4)) node.Refuse("input 4 (g_idx) is not supported");
  const DataType dtype = node.ElementType(0);
  const bool packs_zeros = node.Has(3) && node.ElementType(3) == DATA_TYPE_U8;
  if (node.refused()) return;

  const int64_t row_blocks = WholeParts(inputs, block_size);
  const int64_t padded_inputs = row_blocks * block_size;
  const int64_t blocks = outputs * row_blocks;
  // As `type`, with `width` codes for each block.
  const auto unpack = [&](int input, int64_t width, DataType type) {
    const auto make =
        [&](const LazyTensor& packed) -> absl::StatusOr<LazyTensor> {
      ASSIGN_OR_RETURN(
          const LazyTensor bytes,
          Unpacked(packed, bits, outputs, row_blocks * width, {blocks, width}));
      return bytes.Cast(type);
    };
    return node.Derive(input, {bits, outputs, row_blocks, width, type}, make);
  };
  const ValueId codes = unpack(1, block_size, DATA_TYPE_U8);
  ValueId zeros = node.Scalar(1 << (bits - 1), dtype);
  if (node.Has(3)) {
    zeros = packs_zeros ? unpack(3, 1, dtype)
                        : node.Reshape(node.Input(3), {blocks, 1});
  }
  // Unlike a Cast, DequantizeLinear is not folded, so the codes stay small.
  const ValueId numbers =
      node.Op("DequantizeLinear", {codes, node.Scalar(1, dtype)});
  ValueId weight =
      node.Reshape(node.Op("Mul", {node.Op("Sub", {numbers, zeros}),
                                   node.Reshape(node.Input(2), {blocks, 1})}),
                   {outputs, padded_inputs});
  if (padded_inputs != inputs) {
    weight = node.Slice(weight, 1, node.List({0}), node.List({inputs}));
  }
  node.Output(node.AddOptional(
      node.Op("MatMul", {node.Input(0), node.Transpose(weight, {1, 0})}), 5));
}

// Only the rows that are looked up are dequantised, so the table stays bytes.
void GatherBlockQuantized(Lowering& node) {
  const int64_t bits = ReadBits(node);
  const int64_t block_size = node.Int("block_size", 128);
  if (block_size < 16 || block_size > std::numeric_limits<int32_t>::max()) {
    return node.Refuse("block_size=", block_size, " is not supported");
  }
  const int64_t gather_axis = node.Int("gather_axis", 0);
  const int64_t quantize_axis = node.Int("quantize_axis", 1);
  if (node.Rank(0) != 2 || (gather_axis != 0 && gather_axis != -2) ||
      (quantize_axis != 1 && quantize_axis != -1)) {
    node.Refuse("only rows of a matrix, with blocks along them, are supported");
  }
  const DataType stored = node.ElementType(0);
  const bool is_packed = stored == DATA_TYPE_U8;
  if (!is_packed && stored != DATA_TYPE_U4 && stored != DATA_TYPE_I4) {
    node.Refuse("codes of type ", DataTypeName(stored), " are not supported");
  }
  const int64_t rows = node.FixedExtent(0, 0);
  const int64_t width = node.FixedExtent(0, 1) * (is_packed ? 8 / bits : 1);
  const int64_t row_blocks = WholeParts(width, block_size);
  if (node.Rank(2) != 2 || node.FixedExtent(2, 0) != rows ||
      node.FixedExtent(2, 1) != row_blocks) {
    node.Refuse("input 2 needs a scale for each block");
  }
  if (node.refused()) return;

  const auto look_up = [&](ValueId table) {
    return node.Op("Gather", {table, node.Input(1)});
  };
  const auto as_bytes = [&](int input, int64_t columns) {
    const auto make =
        [&](const LazyTensor& codes) -> absl::StatusOr<LazyTensor> {
      if (is_packed)
        return Unpacked(codes, bits, rows, columns, {rows, columns});
      if (codes.dtype() != stored || codes.shape() != Shape{rows, columns}) {
        return absl::InvalidArgumentError(
            "it needs the type of the codes and the shape of the scales");
      }
      return codes.Cast(DATA_TYPE_I8);
    };
    return look_up(node.Derive(input, {bits, rows, columns, stored}, make));
  };
  const ValueId scales = look_up(node.Input(2));
  ValueId zeros = kAbsent;
  if (node.Has(3)) {
    zeros = as_bytes(3, row_blocks);
  } else if (is_packed) {
    zeros = node.Op("Expand", {node.Scalar(1 << (bits - 1), DATA_TYPE_U8),
                               node.Op("Shape", {scales})});
  }
  node.Output(node.Op("DequantizeLinear", {as_bytes(0, width), scales, zeros},
                      {{"axis", int64_t{-1}}, {"block_size", block_size}}));
}

}  // namespace

Rules PackedTableRules() {
  return {{"com.microsoft.GatherBlockQuantized", GatherBlockQuantized}};
}

Rules PackedWeightRules() {
  return {{"com.microsoft.MatMulNBits", MatMulNBits}};
}

}  // namespace loadstone::graph::lower
