#ifndef LOADSTONE_CORE_TENSOR_BOX_H_
#define LOADSTONE_CORE_TENSOR_BOX_H_

#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace loadstone {

// One loop of a strided copy. Strides count elements and are not negative.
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

// A strided copy between two runs of elements: for every index along `axes`,
// the element at in_offset + index . in_strides goes to out_offset + index .
// out_strides. Never empty; with no axes it is one element.
struct Box {
  int64_t in_offset = 0;
  int64_t out_offset = 0;
  absl::InlinedVector<BoxAxis, 4> axes;

  // The copy that packs a strided selection in row-major order.
  static Box Packing(absl::Span<const int64_t> extents,
                     absl::Span<const int64_t> in_strides, int64_t in_offset);
  // The copy of `count` neighbours.
  static Box Run(int64_t in_offset, int64_t count);

  int64_t element_count() const;
  // Whether it copies neighbours to neighbours, once simplified.
  bool IsRun() const {
    return axes.empty() || (axes.size() == 1 && axes[0].IsContiguous());
  }

  // Drops axes of extent 1 and merges neighbouring axes that step as one.
  void Simplify();
  // Gives the axes the strides of a row-major array at offset 0.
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
