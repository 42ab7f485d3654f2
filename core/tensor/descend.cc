#include "core/tensor/descend.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

namespace loadstone {
namespace {

using SetAside = absl::FunctionRef<void(Box)>;

// Keeps the first `kept` indices of an axis, and sets the rest aside.
void Cut(Box& box, size_t axis, int64_t kept, SetAside set_aside) {
  if (kept == box.axes[axis].extent) return;
  Box rest = box;
  rest.in_offset += kept * box.axes[axis].in_stride;
  rest.out_offset += kept * box.axes[axis].out_stride;
  rest.axes[axis].extent -= kept;
  set_aside(std::move(rest));
  box.axes[axis].extent = kept;
}

// Views the input as rows of `row_length`, so that a position is a row and a
// column. Shrinks `box` until adding up its strides never carries from the
// column into the row, and the column stays below `end`. Row and column are
// then each linear in the box's indices, which is what Remap() needs.
void Confine(Box& box, int64_t row_length, int64_t end, SetAside set_aside) {
  const int64_t column = box.in_offset % row_length;
  while (true) {
    // Find the furthest column that the box would reach with no carry, and the
    // axis that takes the longest step along a row.
    int64_t last_column = column;
    size_t widest = 0;
    int64_t step = 0;
    for (size_t i = 0; i < box.axes.size(); ++i) {
      if (box.axes[i].extent == 1) continue;
      const int64_t columns = box.axes[i].in_stride % row_length;
      last_column += (box.axes[i].extent - 1) * columns;
      if (columns > step) {
        step = columns;
        widest = i;
      }
    }
    if (last_column < end) return;

    const BoxAxis axis = box.axes[widest];
    // After this many steps the axis is back in the same column.
    const int64_t cycle = row_length / std::gcd(step, row_length);
    const bool starts_mid_row = row_length % step == 0 && column >= step;
    // If the axis passes that column again and again, split it into an outer
    // axis of whole cycles, which stays in one column, and an inner axis of one
    // cycle. Otherwise keep just the steps that fit in this row.
    if (axis.extent > cycle && !starts_mid_row) {
      Cut(box, widest, axis.extent / cycle * cycle, set_aside);
      box.axes[widest].extent = cycle;
      if (axis.extent / cycle > 1) {
        box.axes.insert(box.axes.begin() + widest,
                        {axis.extent / cycle, cycle * axis.in_stride,
                         cycle * axis.out_stride});
      }
    } else {
      const int64_t room = end - 1 - (last_column - (axis.extent - 1) * step);
      Cut(box, widest, std::max<int64_t>(room, 0) / step + 1, set_aside);
    }
  }
}

// Rewrites the box's input positions as `origin` + map(position). `map` must be
// linear over the box, so that mapping the offset and each stride is enough.
void Remap(Box& box, int64_t origin, absl::FunctionRef<int64_t(int64_t)> map) {
  box.in_offset = origin + map(box.in_offset);
  for (BoxAxis& axis : box.axes) {
    if (axis.extent > 1) axis.in_stride = map(axis.in_stride);
  }
  box.Simplify();
}

}  // namespace

const RecipePtr& Descend(const Recipe::Strided& strided, Box& box,
                         SetAside set_aside) {
  // A position in the node is a number whose digits are the indices along
  // `axes`. Rule out a carry at each digit, then give each digit its stride in
  // the source.
  const auto& axes = strided.box.axes;
  for (size_t i = axes.size(); i-- > 1;) {
    const int64_t row_length = axes[i - 1].out_stride;
    Confine(box, row_length, row_length, set_aside);
  }
  Remap(box, strided.box.in_offset, [&axes](int64_t distance) {
    int64_t mapped = 0;
    for (const BoxAxis& axis : axes) {
      mapped += distance / axis.out_stride * axis.in_stride;
      distance %= axis.out_stride;
    }
    return mapped;
  });
  return strided.source;
}

const RecipePtr& Descend(const Recipe::Join& join, Box& box,
                         SetAside set_aside) {
  // Keep what lies in the part where the box starts. Its rows are `part.length`
  // long in that part's source.
  const int64_t column = box.in_offset % join.row_length;
  const Recipe::Join::Part& part = *std::partition_point(
      join.parts->begin(), join.parts->end(),
      [column](const auto& p) { return p.start + p.length <= column; });
  Confine(box, join.row_length, part.start + part.length, set_aside);
  Remap(box, -part.start, [&](int64_t distance) {
    return distance / join.row_length * part.length +
           distance % join.row_length;
  });
  return part.source;
}

}  // namespace loadstone
