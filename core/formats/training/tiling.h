#ifndef LOADSTONE_CORE_FORMATS_TRAINING_TILING_H_
#define LOADSTONE_CORE_FORMATS_TRAINING_TILING_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/base/limits.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::training {

// A block of a larger tensor. It is not empty, and lies within that tensor.
struct Tile {
  // Where it starts along each axis.
  Shape offsets;
  LazyTensor tensor;
};

// The tensor of `shape` that `tiles` make up.
// TENSOR_UNSUPPORTED: they leave a gap, overlap, or interlock so that no
// straight cut parts them.
absl::StatusOr<LazyTensor> JoinTiles(std::vector<Tile> tiles,
                                     const Shape& shape, const Limits& limits);

}  // namespace loadstone::training

#endif  // LOADSTONE_CORE_FORMATS_TRAINING_TILING_H_
