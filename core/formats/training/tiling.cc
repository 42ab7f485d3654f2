#include "core/formats/training/tiling.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "core/base/status.h"

namespace loadstone::training {
namespace {

// Tiles that together cover [start, stop) of one axis.
struct Band {
  absl::Span<Tile> tiles;
  int64_t start;
  int64_t stop;
};

// Sorts the tiles along `axis`, and cuts between them wherever none is in the
// way.
std::vector<Band> CutIntoBands(absl::Span<Tile> tiles, size_t axis) {
  std::sort(tiles.begin(), tiles.end(), [axis](const Tile& a, const Tile& b) {
    return a.offsets[axis] < b.offsets[axis];
  });
  std::vector<Band> bands;
  for (Tile& tile : tiles) {
    const int64_t start = tile.offsets[axis];
    if (bands.empty() || start >= bands.back().stop) {
      bands.push_back({{&tile, 0}, start, start});
    }
    Band& band = bands.back();
    band.tiles = {band.tiles.data(), band.tiles.size() + 1};
    band.stop = std::max(band.stop, start + tile.tensor.shape()[axis]);
  }
  return bands;
}

absl::Status DoNotTile() {
  return Error(reason::kTensorUnsupported,
               "its chunks do not cover it exactly once, as when some ranks "
               "took no part in saving; save the checkpoint again");
}

// The tiles lie within a block of `shape`, so parts whose extents add up to it
// leave no gap.
absl::StatusOr<LazyTensor> JoinBlock(absl::Span<Tile> tiles, const Shape& shape,
                                     uint64_t depth, const Limits& limits) {
  if (tiles.size() == 1) {
    if (tiles[0].tensor.shape() != shape) return DoNotTile();
    return tiles[0].tensor;
  }
  RETURN_IF_ERROR(
      limits.nesting_depth.Check(depth, "the depth of its chunks' cuts"));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::vector<Band> bands = CutIntoBands(tiles, axis);
    if (bands.size() == 1) continue;
    std::vector<LazyTensor> parts;
    for (const Band& band : bands) {
      Shape band_shape = shape;
      band_shape[axis] = band.stop - band.start;
      ASSIGN_OR_RETURN(LazyTensor part,
                       JoinBlock(band.tiles, band_shape, depth + 1, limits));
      parts.push_back(std::move(part));
    }
    ASSIGN_OR_RETURN(LazyTensor whole,
                     LazyTensor::Concat(parts, static_cast<int>(axis)));
    if (whole.shape() != shape) return DoNotTile();
    return whole;
  }
  return DoNotTile();
}

}  // namespace

absl::StatusOr<LazyTensor> JoinTiles(std::vector<Tile> tiles,
                                     const Shape& shape, const Limits& limits) {
  if (tiles.empty()) return DoNotTile();
  return JoinBlock(absl::MakeSpan(tiles), shape, 1, limits);
}

}  // namespace loadstone::training
