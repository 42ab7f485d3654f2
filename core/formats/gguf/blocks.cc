#include "core/formats/gguf/blocks.h"

#include <cstring>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/formats/gguf/kernels/decode_blocks.h"
#include "core/tensor/computation.h"
#include "core/tensor/fill.h"

namespace loadstone::gguf {
namespace {

// A matrix with a row for each block.
class SwappedBlocks : public Computation {
 public:
  SwappedBlocks(const TensorType& type, const LazyTensor& blocks)
      : Computation({.formula = absl::StrCat("gguf swap ", type.name),
                     .inputs = {blocks},
                     .dtype = DATA_TYPE_U8,
                     .rows = blocks.element_count() / type.block_bytes,
                     .columns = type.block_bytes,
                     .granule_columns = type.block_bytes}),
        words_(*type.words) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    ASSIGN_OR_RETURN(const char* stored,
                     memory.Read<char>(input(0), tile.columns, tile));
    std::memcpy(out, stored, tile.element_count());
    for (int64_t row = 0; row < tile.rows; ++row) {
      char* word = out + row * tile.columns + words_.offset;
      for (int i = 0; i < words_.count; ++i, word += 2)
        std::swap(word[0], word[1]);
    }
    return absl::OkStatus();
  }

 private:
  const TensorType::Words words_;
};

// The inputs are the blocks and, if there are any, the factors as F32.
class DecodedBlocks : public Computation {
 public:
  DecodedBlocks(const TensorType& type, std::vector<LazyTensor> inputs,
                int64_t rows, int64_t columns)
      : Computation({.formula = absl::StrCat("gguf decode ", type.name),
                     .inputs = std::move(inputs),
                     .rows = rows,
                     .columns = columns,
                     .granule_columns = type.block_elements}),
        type_(type) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    ASSIGN_OR_RETURN(const char* stored, BlocksOf(tile, memory));
    const int64_t rows_per_factor =
        description().inputs.size() > 1
            ? description().rows / input(1).element_count()
            : 0;
    if (rows_per_factor == 0) {
      Decode(stored, tile.element_count(), 1, out);
      return absl::OkStatus();
    }
    const int64_t first = tile.row / rows_per_factor;
    const int64_t last = (tile.row + tile.rows - 1) / rows_per_factor;
    ASSIGN_OR_RETURN(
        const float* factors,
        memory.Read<float>(input(1), 1, {first, last - first + 1, 0, 1}));
    for (int64_t row = 0; row < tile.rows; ++row) {
      Decode(stored + row * Bytes(tile.columns), tile.columns,
             factors[(tile.row + row) / rows_per_factor - first],
             out + row * tile.columns * sizeof(float));
    }
    return absl::OkStatus();
  }

 private:
  int64_t Bytes(int64_t elements) const {
    return elements / type_.block_elements * type_.block_bytes;
  }

  // The tile's blocks, densely packed: in place, if they lie so in memory.
  absl::StatusOr<const char*> BlocksOf(const Tile& tile,
                                       TileMemory& memory) const {
    const int64_t row_bytes = Bytes(description().columns);
    const Tile stored{tile.row, tile.rows, Bytes(tile.column),
                      Bytes(tile.columns)};
    const std::optional<absl::string_view> all = Borrow(input(0));
    if (all.has_value() && (stored.rows == 1 || stored.columns == row_bytes))
      return all->data() + stored.row * row_bytes + stored.column;
    return memory.Read<const char>(input(0), row_bytes, stored);
  }

  void Decode(const char* stored, int64_t elements, float factor,
              char* out) const {
    DecodeBlocks(static_cast<Codec>(type_.id),
                 {stored, static_cast<size_t>(elements / type_.block_elements),
                  static_cast<size_t>(type_.block_bytes)},
                 out);
    if (factor != 1) MultiplyFloats(factor, elements, out);
  }

  const TensorType& type_;
};

absl::StatusOr<LazyTensor> DecodeWeight(const TensorType& type,
                                        const Encoding& encoding) {
  ASSIGN_OR_RETURN(const int64_t count, ElementCount(encoding.shape));
  if (count == 0)
    return LazyTensor::FromBytes("", DATA_TYPE_F32, encoding.shape);
  std::vector<LazyTensor> inputs = {encoding.codes()};
  for (const Encoding::Part& part : encoding.parts) {
    if (part.role != Encoding::Role::kFactors) continue;
    ASSIGN_OR_RETURN(LazyTensor factors, part.tensor.Cast(DATA_TYPE_F32));
    inputs.push_back(std::move(factors));
  }
  const int64_t columns = encoding.shape.back();
  if (inputs.size() > 1 && count / columns % inputs[1].element_count() != 0) {
    return Error(reason::kStepNotApplicable,
                 "its scales do not each hold for whole rows; put the "
                 "Dequantize step first");
  }
  return LazyTensor::Computed(
      std::make_shared<const DecodedBlocks>(type, std::move(inputs),
                                            count / columns, columns),
      encoding.shape);
}

}  // namespace

absl::StatusOr<LazyTensor> SwapBlocks(const TensorType& type,
                                      const LazyTensor& blocks) {
  if (type.words->count == 0 || blocks.element_count() == 0) return blocks;
  return LazyTensor::Computed(
      std::make_shared<const SwappedBlocks>(type, blocks), blocks.shape());
}

Encoding BlockEncoding(const TensorType& type, std::string name,
                       LazyTensor blocks, Shape shape) {
  std::vector<Encoding::Axis> axes;
  axes.reserve(shape.size());
  for (int axis = 0; axis < shape.size(); ++axis)
    axes.push_back({.weight_axis = axis});
  if (type.has_blocks()) {
    axes.back().block = type.block_elements;
    axes.back().length = type.block_bytes;
  }
  Encoding encoding{.scheme = absl::StrCat("gguf:", type.name),
                    .shape = std::move(shape)};
  encoding.parts.push_back({std::move(name), std::move(blocks),
                            Encoding::Role::kCodes, std::move(axes)});
  if (type.undecoded) {
    encoding.refusal = absl::StrCat(
        "GGUF's type ", type.name,
        " is not decoded; convert it to another with llama-quantize");
  } else {
    encoding.decode = [&type](const Encoding& own) {
      return DecodeWeight(type, own);
    };
  }
  return encoding;
}

}  // namespace loadstone::gguf
