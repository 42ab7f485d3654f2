#ifndef LOADSTONE_CORE_TENSOR_LAZY_TENSOR_H_
#define LOADSTONE_CORE_TENSOR_LAZY_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/io/byte_file.h"
#include "core/tensor/data_type.h"
#include "core/tensor/shape.h"

namespace loadstone {

class Computation;
class Recipe;

// A tensor as a recipe for its row-major, little-endian bytes; see fill.h.
// Immutable, cheap to copy and thread-safe. It keeps its files open. Nothing
// here touches data, and every extent is proven when the tensor is made.
//
// Errors say what is wrong with the arguments; the caller adds the tensor's
// name. Axes are not negative.
class LazyTensor {
 public:
  // The elements that lie packed at `offset` in `file`. Bytes that are costly
  // to locate or compute, such as a deflated entry's, are a ByteFile too.
  static absl::StatusOr<LazyTensor> Stored(FilePtr file, uint64_t offset,
                                           DataType dtype, Shape shape);
  static absl::StatusOr<LazyTensor> FromBytes(std::string bytes, DataType dtype,
                                              Shape shape);
  // Joins tensors of one type whose shapes differ only along `axis`.
  static absl::StatusOr<LazyTensor> Concat(absl::Span<const LazyTensor> parts,
                                           int axis);
  // The computation's matrix, in a shape of as many elements.
  static absl::StatusOr<LazyTensor> Computed(
      std::shared_ptr<const Computation> computation, Shape shape);

  DataType dtype() const;
  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t element_count() const;
  uint64_t size_bytes() const;

  // A strided selection of this tensor's elements in row-major order. `strides`
  // and `offset` count elements and are not negative; a stride may be zero.
  absl::StatusOr<LazyTensor> Strided(Shape shape,
                                     absl::Span<const int64_t> strides,
                                     int64_t offset) const;
  // Axis i of the result is axis `axes[i]` of this.
  absl::StatusOr<LazyTensor> Permute(absl::Span<const int> axes) const;
  absl::StatusOr<LazyTensor> Reshape(Shape shape) const;
  // Keeps [start, stop) along `axis`; 0 <= start <= stop <= extent.
  absl::StatusOr<LazyTensor> Slice(int axis, int64_t start, int64_t stop) const;

  // Converts as torch does. Filling fails with VALUE_OUT_OF_RANGE where an
  // integer type cannot hold a value.
  absl::StatusOr<LazyTensor> Cast(DataType dtype) const;
  // Reverses the bytes of each element, or of each half of a complex one.
  absl::StatusOr<LazyTensor> ByteSwapped() const;
  absl::StatusOr<LazyTensor> Conjugated() const;
  absl::StatusOr<LazyTensor> Negated() const;

  // Equal tensors have one type and shape and the very same elements, because
  // they are made in the same way from the same place in the same ByteFile.
  bool operator==(const LazyTensor& other) const;
  size_t Hash() const;
  template <typename H>
  friend H AbslHashValue(H state, const LazyTensor& tensor) {
    return H::combine(std::move(state), tensor.Hash());
  }

  const Recipe& recipe() const { return *recipe_; }

 private:
  explicit LazyTensor(std::shared_ptr<const Recipe> recipe);

  std::shared_ptr<const Recipe> recipe_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_LAZY_TENSOR_H_
