#ifndef LOADSTONE_CORE_TENSOR_QUANTIZED_ROW_CODES_H_
#define LOADSTONE_CORE_TENSOR_QUANTIZED_ROW_CODES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/encoding.h"
#include "core/tensor/kernels/scaled_codes.h"
#include "core/tensor/lazy_tensor.h"

// The decoder of all schemes whose codes lie in the weight's own order.
namespace loadstone {

// How stored codes give numbers.
struct CodeFormat {
  enum Meaning {
    // The codes are the stored tensor's own elements.
    kElements,
    kUnsigned,
    // An unsigned code less half of its range.
    kOffset,
    kE2M1,
    kE4M3,
    kE8M0,
  };

  // How codes along `weight_axis` lie in stored elements of `dtype`.
  Encoding::Axis Along(int weight_axis, DataType dtype) const;

  Meaning meaning = kElements;
  // Unused for kElements. Each row starts at a stored element.
  kernels::FieldLayout layout;
};

// A number for each block of a weight's last two axes, such as a scale.
struct Grid {
  // Lays out `values`, which has the given `axes`, for a weight of `shape`. An
  // axis that follows none of the weight's must have one element.
  static absl::StatusOr<Grid> Of(const LazyTensor& values,
                                 const std::vector<Encoding::Axis>& axes,
                                 const Shape& shape);
  static absl::StatusOr<Grid> Of(const Encoding::Part& part,
                                 const Shape& shape) {
    return Of(part.tensor, part.axes, shape);
  }

  // F32, of the weight's rank.
  LazyTensor values;
  int64_t block_rows;
  int64_t block_columns;
};

// A weight of two axes or more, whose elements are
// ((code - zero) * scale + bias) * then_times, with each operation in F32. The
// caller has checked that the tensors' shapes suit `shape`.
struct RowCodes {
  absl::StatusOr<LazyTensor> Decode() const;

  LazyTensor codes;
  CodeFormat format;
  Shape shape;
  std::optional<Grid> scales;
  // These two have the same columns as `scales`.
  std::optional<Grid> zeros;
  std::optional<Grid> biases;
  // First multiplies or divides the scales. It has one column.
  std::optional<Grid> global_scale;
  bool divides_by_global = false;
  float then_times = 1;
  // The value of each code, in place of the format's meaning.
  std::optional<LazyTensor> code_book;
  // For each column, the column of `scales` and `zeros` that it takes.
  std::optional<LazyTensor> group_index;
  // One element that is read before each tile, for the errors that it may give.
  std::optional<LazyTensor> check;
};

// The numbers of `bytes`, which holds a code of 8 bits in each element.
absl::StatusOr<LazyTensor> DecodeBytes(const LazyTensor& bytes,
                                       CodeFormat::Meaning meaning);

// The error for a group index that names none of `groups`.
absl::Status GroupOutOfRange(int64_t group, int64_t groups);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_QUANTIZED_ROW_CODES_H_
