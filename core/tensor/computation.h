#ifndef LOADSTONE_CORE_TENSOR_COMPUTATION_H_
#define LOADSTONE_CORE_TENSOR_COMPUTATION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/base/status.h"
#include "core/tensor/data_type.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// A rectangle of a matrix: its first row and column, and its size. Never empty.
struct Tile {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;

  int64_t element_count() const { return rows * columns; }
  bool operator==(const Tile&) const = default;
};

// The scratch memory of one Compute() call, and its way to its inputs. What it
// returns is aligned for any vector, may be read and written for kPadding bytes
// past its end, and is valid until that call returns or Release().
class TileMemory {
 public:
  static constexpr size_t kPadding = 256;

  explicit TileMemory(const Context& context) : context_(context) {}

  const Context& context() const { return context_; }

  // Uninitialised.
  template <typename T>
  T* Scratch(size_t count) {
    return reinterpret_cast<T*>(Take(count * sizeof(T)));
  }

  // A tile of `input`, whose elements are taken as rows of `row_length`,
  // densely packed. An element of under 8 bits gets a byte of its own. T is
  // only how the caller wants to see the bytes; nothing is converted.
  template <typename T>
  absl::StatusOr<T*> Read(const LazyTensor& input, int64_t row_length,
                          const Tile& tile) {
    ASSIGN_OR_RETURN(char* const bytes, ReadBytes(input, row_length, tile));
    return reinterpret_cast<T*>(bytes);
  }

  // A computation that goes through a long input in pieces releases each one.
  size_t Mark() const { return taken_; }
  void Release(size_t mark) { taken_ = mark; }

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;
    size_t size = 0;
  };

  char* Take(size_t size);
  absl::StatusOr<char*> ReadBytes(const LazyTensor& input, int64_t row_length,
                                  const Tile& tile);

  const Context& context_;
  // The first `taken_` are in use. The rest are kept for the next tile.
  std::vector<Block> blocks_;
  size_t taken_ = 0;
};

// Makes a matrix from other tensors, a tile at a time, as dequantising does.
// LazyTensor::Computed() turns one into a tensor, which can be cast, permuted
// and sliced like any other. So compute in the order in which the inputs are
// stored, and put a Permute() on top. Immutable and thread-safe.
class Computation {
 public:
  // A tile has at most this many elements, unless one granule is larger.
  static constexpr int64_t kMostTileElements = int64_t{64} * 1024;

  struct Description {
    // Names the formula and gives every parameter that is not a field below.
    // Computations with equal descriptions are taken to give equal elements.
    std::string formula;
    // All that Compute() reads.
    std::vector<LazyTensor> inputs;
    // Of whole bytes.
    DataType dtype = DATA_TYPE_F32;
    int64_t rows = 0;
    int64_t columns = 0;
    // Tiles are made of whole granules of this size, such as a block of codes
    // that share a scale. Those at the matrix's far edges are cut short.
    int64_t granule_rows = 1;
    int64_t granule_columns = 1;
    // Roughly how many operations an element takes, its inputs' own aside.
    int64_t cost = 1;
    // Computes each granule once and keeps it for the tensor's lifetime. This
    // is for small results that take long and that many tiles read, as norms.
    bool kept = false;
    // If this many columns make long reads of the inputs, a stream of the
    // transpose takes no more at a time, so that they stay in the cache.
    int64_t band_columns = INT64_MAX;
  };

  explicit Computation(Description description)
      : description_(std::move(description)) {}
  virtual ~Computation() = default;

  const Description& description() const { return description_; }
  const LazyTensor& input(size_t index) const {
    return description_.inputs[index];
  }

  // Writes the tile's elements densely to `out`, which has no alignment and no
  // padding. An element's bytes must depend neither on the tile that asks for
  // it nor on the processor: fix the order of sums, and fuse no multiply-add.
  virtual absl::Status Compute(const Tile& tile, TileMemory& memory,
                               char* out) const = 0;

  // A shortcut for a Permute() and a Cast() on top, where it pays to transpose
  // the inputs instead. Writes a tile of any size and place, rounded to
  // `dtype`, with column i at `out + i * pitch`. It bounds its own scratch.
  // False means that it has no shortcut for this tile, which Compute() then
  // gets.
  virtual absl::StatusOr<bool> ComputeTransposed(const Tile& /*tile*/,
                                                 DataType /*dtype*/,
                                                 TileMemory& /*memory*/,
                                                 char* /*out*/,
                                                 int64_t /*pitch*/) const {
    return false;
  }

 private:
  Description description_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_COMPUTATION_H_
