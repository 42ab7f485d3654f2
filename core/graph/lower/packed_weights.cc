// MatMulNBits, whose weights are codes of 2, 4 or 8 bits packed into bytes.

#include <cstdint>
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

// The weights are dequantised as a matrix with a row for each block.
void MatMulNBits(Lowering& node) {
  // It only permits a runtime to round the other operand.
  node.Accept("accuracy_level");
  node.Expect("weight_prepacked", 0);
  const int64_t inputs = node.Count("K");
  const int64_t outputs = node.Count("N");
  const int64_t block_size = node.Count("block_size");
  const int64_t bits = node.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) {
    node.Refuse("bits=", bits, " is not supported");
  }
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

}  // namespace

Rules PackedWeightRules() {
  return {{"com.microsoft.MatMulNBits", MatMulNBits}};
}

}  // namespace loadstone::graph::lower
