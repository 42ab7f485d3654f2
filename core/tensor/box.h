#ifndef LOADSTONE_CORE_TENSOR_BOX_H_
#define LOADSTONE_CORE_TENSOR_BOX_H_

#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace loadstone {

// One loop of a strided copy: it runs `extent` times, and each time moves on by
// `in_stride` in the input and `out_stride` in the output. Strides count
// elements and are not negative.
struct BoxAxis {
  int64_t extent;
  int64_t in_stride;
  int64_t out_stride;

  bool IsContiguous() const { return in_stride == 1 && out_stride == 1; }
  bool operator==(const BoxAxis&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const BoxAxis& axis) {
    return H::combine(std::move(state), axis.extent, axis.in_stride);
  }
};

// A strided copy between two flat arrays, described as nested loops, outermost
// first. With two axes it means:
//
//   for (i = 0; i < axes[0].extent; ++i)
//     for (j = 0; j < axes[1].extent; ++j)
//       out[out_offset + i * axes[0].out_stride + j * axes[1].out_stride] =
//           in[in_offset + i * axes[0].in_stride + j * axes[1].in_stride];
//
// Slices, transposes and broadcasts are all boxes. For a 2x3 input, with axes
// written as {extent, in_stride, out_stride}:
//
//   its transpose     {3, 1, 2}, {2, 3, 1}
//   its last column   {2, 3, 1}, and in_offset 2
//   row 0, 4 times    {4, 0, 3}, {3, 1, 1}
//
// A box is never empty; with no axes it copies one element.
struct Box {
  int64_t in_offset = 0;
  int64_t out_offset = 0;
  absl::InlinedVector<BoxAxis, 4> axes;

  // The box that copies a strided selection of the input to a dense, row-major
  // output.
  static Box Packing(absl::Span<const int64_t> extents,
                     absl::Span<const int64_t> in_strides, int64_t in_offset);
  // The box that copies `count` consecutive elements to the output's start.
  static Box Run(int64_t in_offset, int64_t count);

  int64_t element_count() const;
  // Whether it is one contiguous copy. Call Simplify() first.
  bool IsRun() const {
    return axes.empty() || (axes.size() == 1 && axes[0].IsContiguous());
  }

  // Drops axes of extent 1, and merges two axes where the outer one continues
  // the inner one on both sides: {2, 3, 3}, {3, 1, 1} becomes {6, 1, 1}.
  void Simplify();
  // These make the input, or the output, a dense row-major array at offset 0.
  void PackInput();
  void PackOutput();

  bool operator==(const Box&) const = default;
};

// Calls visit(in_offset, out_offset) for each index along `axes`, in row-major
// order, until it returns false. Returns whether it never did.
bool ForEachIndex(absl::Span<const BoxAxis> axes, int64_t in_offset,
                  int64_t out_offset,
                  absl::FunctionRef<bool(int64_t, int64_t)> visit);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_BOX_H_
