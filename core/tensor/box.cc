#include "core/tensor/box.h"

#include <cstddef>

namespace loadstone {
namespace {

void Pack(absl::Span<BoxAxis> axes, int64_t BoxAxis::* stride) {
  int64_t inner = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    axes[i].*stride = inner;
    inner *= axes[i].extent;
  }
}

}  // namespace

Box Box::Packing(absl::Span<const int64_t> extents,
                 absl::Span<const int64_t> in_strides, int64_t in_offset) {
  Box box{.in_offset = in_offset};
  for (size_t i = 0; i < extents.size(); ++i) {
    if (extents[i] > 1) box.axes.push_back({extents[i], in_strides[i], 0});
  }
  box.PackOutput();
  box.Simplify();
  return box;
}

Box Box::Run(int64_t in_offset, int64_t count) {
  Box box{.in_offset = in_offset};
  if (count > 1) box.axes.push_back({count, 1, 1});
  return box;
}

int64_t Box::element_count() const {
  int64_t count = 1;
  for (const BoxAxis& axis : axes) count *= axis.extent;
  return count;
}

void Box::Simplify() {
  size_t kept = 0;
  for (const BoxAxis axis : axes) {
    if (axis.extent == 1) continue;
    if (kept > 0 && axes[kept - 1].in_stride == axis.extent * axis.in_stride &&
        axes[kept - 1].out_stride == axis.extent * axis.out_stride) {
      axes[kept - 1] = {axes[kept - 1].extent * axis.extent, axis.in_stride,
                        axis.out_stride};
    } else {
      axes[kept++] = axis;
    }
  }
  axes.resize(kept);
}

void Box::PackInput() {
  in_offset = 0;
  Pack(absl::MakeSpan(axes), &BoxAxis::in_stride);
}

void Box::PackOutput() {
  out_offset = 0;
  Pack(absl::MakeSpan(axes), &BoxAxis::out_stride);
}

// Recurses once for each axis, and a simplified box has at most 55.
bool ForEachIndex(absl::Span<const BoxAxis> axes, int64_t in_offset,
                  int64_t out_offset,
                  absl::FunctionRef<bool(int64_t, int64_t)> visit) {
  if (axes.empty()) return visit(in_offset, out_offset);
  const BoxAxis axis = axes.front();
  axes.remove_prefix(1);
  for (int64_t i = 0; i < axis.extent; ++i) {
    if (!ForEachIndex(axes, in_offset + i * axis.in_stride,
                      out_offset + i * axis.out_stride, visit)) {
      return false;
    }
  }
  return true;
}

}  // namespace loadstone
