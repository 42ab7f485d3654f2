#include "core/tensor/computation.h"

#include "core/tensor/box.h"
#include "core/tensor/conversion.h"
#include "core/tensor/fill.h"

namespace loadstone {

char* TileMemory::Take(size_t size) {
  constexpr size_t kAlignment = 64;
  if (taken_ == blocks_.size()) blocks_.emplace_back();
  Block& block = blocks_[taken_++];
  if (const size_t needed = size + kAlignment + kPadding; block.size < needed) {
    block = {std::make_unique_for_overwrite<char[]>(needed), needed};
  }
  void* start = block.bytes.get();
  size_t space = block.size;
  return static_cast<char*>(std::align(kAlignment, size, start, space));
}

absl::StatusOr<char*> TileMemory::ReadBytes(const LazyTensor& input,
                                            int64_t row_length,
                                            const Tile& tile) {
  const int64_t first = tile.row * row_length + tile.column;
  if (tile.row < 0 || tile.rows < 1 || tile.column < 0 || tile.columns < 1 ||
      tile.column + tile.columns > row_length ||
      first + (tile.rows - 1) * row_length + tile.columns >
          input.element_count()) {
    return absl::InternalError("a computation read outside of its input");
  }
  char* const out = Take(tile.element_count() * UnpackedWidth(input.dtype()));
  RETURN_IF_ERROR(FillSelection(
      input, Box::Packing({tile.rows, tile.columns}, {row_length, 1}, first),
      out, context_));
  return out;
}

}  // namespace loadstone
