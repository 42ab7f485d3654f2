#include "core/tensor/computed_file.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/tensor/conversion.h"

namespace loadstone {
namespace {

// A tile, and where its rows lie in memory.
struct PlacedTile {
  char* At(int64_t row, int64_t column, int64_t width) const {
    return start + (row - tile.row) * row_bytes +
           (column - tile.column) * width;
  }

  Tile tile;
  char* start;
  int64_t row_bytes;
};

// Copies the elements that lie in both tiles.
void CopyOverlap(const PlacedTile& from, const PlacedTile& to, int64_t width) {
  const Tile& a = from.tile;
  const Tile& b = to.tile;
  const int64_t column = std::max(a.column, b.column);
  const int64_t columns =
      std::min(a.column + a.columns, b.column + b.columns) - column;
  for (int64_t row = std::max(a.row, b.row);
       row < std::min(a.row + a.rows, b.row + b.rows); ++row) {
    std::memcpy(to.At(row, column, width), from.At(row, column, width),
                columns * width);
  }
}

// Extends `above` by the single row `next`, if that continues it.
bool Append(PlacedTile& above, const PlacedTile& next) {
  if (next.tile.rows != 1 || next.tile.column != above.tile.column ||
      next.tile.columns != above.tile.columns ||
      next.tile.row != above.tile.row + above.tile.rows) {
    return false;
  }
  // As integers, since the two may lie in different allocations.
  const auto distance =
      static_cast<int64_t>(reinterpret_cast<uintptr_t>(next.start) -
                           reinterpret_cast<uintptr_t>(above.start));
  if (above.tile.rows == 1) above.row_bytes = distance;
  if (distance != above.tile.rows * above.row_bytes) return false;
  ++above.tile.rows;
  return true;
}

// The granules of a computation that have been computed so far. Thread-safe.
// Two threads may compute one granule at once, with the same result.
class KeptGranules {
 public:
  explicit KeptGranules(const Computation::Description& matrix)
      : matrix_(matrix),
        width_(UnpackedWidth(matrix.dtype)),
        across_(CeilDivide(matrix.columns, matrix.granule_columns)),
        bytes_(std::make_unique_for_overwrite<char[]>(matrix.rows *
                                                      matrix.columns * width_)),
        known_(across_ * CeilDivide(matrix.rows, matrix.granule_rows)) {}

  // Both take a tile of whole granules. Load() fails unless all are known.
  bool Load(const PlacedTile& placed) const {
    const absl::MutexLock lock(&mutex_);
    bool all_known = true;
    ForEachGranule(placed.tile, [&](size_t i) { all_known &= known_[i]; });
    if (all_known) CopyOverlap(Whole(), placed, width_);
    return all_known;
  }
  void Store(const PlacedTile& placed) {
    const absl::MutexLock lock(&mutex_);
    CopyOverlap(placed, Whole(), width_);
    ForEachGranule(placed.tile, [&](size_t i) { known_[i] = true; });
  }

 private:
  PlacedTile Whole() const {
    return {{0, matrix_.rows, 0, matrix_.columns},
            bytes_.get(),
            matrix_.columns * width_};
  }
  void ForEachGranule(const Tile& tile,
                      absl::FunctionRef<void(size_t)> visit) const {
    for (int64_t row = tile.row; row < tile.row + tile.rows;
         row += matrix_.granule_rows) {
      for (int64_t column = tile.column; column < tile.column + tile.columns;
           column += matrix_.granule_columns) {
        visit(row / matrix_.granule_rows * across_ +
              column / matrix_.granule_columns);
      }
    }
  }

  const Computation::Description& matrix_;
  const int64_t width_;
  const int64_t across_;
  mutable absl::Mutex mutex_;
  const std::unique_ptr<char[]> bytes_;
  std::vector<bool> known_;
};

// Serves the tiles that one read wants.
class TileFiller {
 public:
  TileFiller(const Computation& computation, KeptGranules* kept,
             const Context& context)
      : computation_(computation),
        matrix_(computation.description()),
        width_(UnpackedWidth(matrix_.dtype)),
        kept_(kept),
        memory_(context) {}

  // Widens `wanted` to whole granules, and cuts that into tiles of a size that
  // Compute() takes. Rows stay as long as they can, since inputs lie that way.
  absl::Status Fill(const PlacedTile& wanted) {
    const auto [first_row, end_row] = Widen(wanted.tile.row, wanted.tile.rows,
                                            matrix_.granule_rows, matrix_.rows);
    const auto [first_column, end_column] =
        Widen(wanted.tile.column, wanted.tile.columns, matrix_.granule_columns,
              matrix_.columns);
    const int64_t most_columns =
        std::min(end_column - first_column,
                 MostOf(matrix_.granule_columns,
                        std::min(matrix_.granule_rows, end_row - first_row)));
    const int64_t most_rows = MostOf(matrix_.granule_rows, most_columns);
    for (int64_t row = first_row; row < end_row; row += most_rows) {
      for (int64_t column = first_column; column < end_column;
           column += most_columns) {
        RETURN_IF_ERROR(
            FillFrom({row, std::min(most_rows, end_row - row), column,
                      std::min(most_columns, end_column - column)},
                     wanted));
      }
    }
    return absl::OkStatus();
  }

 private:
  static std::pair<int64_t, int64_t> Widen(int64_t first, int64_t count,
                                           int64_t granule, int64_t extent) {
    return {first / granule * granule,
            std::min<int64_t>(CeilDivide(first + count, granule) * granule,
                              extent)};
  }
  // The longest side, in whole granules, of a tile with the side `other`.
  static int64_t MostOf(int64_t granule, int64_t other) {
    return std::max<int64_t>(Computation::kMostTileElements / other / granule,
                             1) *
           granule;
  }

  // Gives `wanted` the elements that it shares with `tile`.
  absl::Status FillFrom(const Tile& tile, const PlacedTile& wanted) {
    const int64_t row_bytes = tile.columns * width_;
    const Tile& whole = wanted.tile;
    if (tile.row >= whole.row &&
        tile.row + tile.rows <= whole.row + whole.rows &&
        tile.column >= whole.column &&
        tile.column + tile.columns <= whole.column + whole.columns &&
        (tile.rows == 1 || wanted.row_bytes == row_bytes)) {
      return Compute(
          {tile, wanted.At(tile.row, tile.column, width_), row_bytes});
    }
    if (staged_tile_ != tile) {
      staged_.resize(std::max<size_t>(staged_.size(), tile.rows * row_bytes));
      RETURN_IF_ERROR(Compute({tile, staged_.data(), row_bytes}));
      staged_tile_ = tile;
    }
    CopyOverlap({tile, staged_.data(), row_bytes}, wanted, width_);
    return absl::OkStatus();
  }

  absl::Status Compute(const PlacedTile& dense) {
    RETURN_IF_ERROR(memory_.context().Check());
    if (kept_ != nullptr && kept_->Load(dense)) return absl::OkStatus();
    memory_.Release(0);
    RETURN_IF_ERROR(computation_.Compute(dense.tile, memory_, dense.start));
    if (kept_ != nullptr) kept_->Store(dense);
    return absl::OkStatus();
  }

  const Computation& computation_;
  const Computation::Description& matrix_;
  const int64_t width_;
  KeptGranules* const kept_;
  TileMemory memory_;
  // The last tile that was wanted only in part. The next range often lies in
  // it.
  std::optional<Tile> staged_tile_;
  std::vector<char> staged_;
};

class ComputedFile : public ByteFile {
 public:
  explicit ComputedFile(std::shared_ptr<const Computation> computation)
      : computation_(std::move(computation)),
        matrix_(computation_->description()),
        kept_(matrix_.kept ? std::make_unique<KeptGranules>(matrix_)
                           : nullptr) {}

  const std::string& name() const override { return matrix_.formula; }
  uint64_t size() const override {
    return matrix_.rows * matrix_.columns * UnpackedWidth(matrix_.dtype);
  }
  // No folder holds this file, so it never enters a fingerprint.
  const std::string& identity() const override { return matrix_.formula; }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    const int64_t width = UnpackedWidth(matrix_.dtype);
    const int64_t row_length = matrix_.columns;
    TileFiller filler(*computation_, kept_.get(), context);
    std::optional<PlacedTile> pending;
    for (const ReadRange& range : ranges) {
      int64_t position = range.offset / width;
      char* start = range.destination.data();
      // A range is the end of a row, whole rows, and the start of a row.
      for (int64_t left = range.destination.size() / width; left > 0;) {
        const int64_t column = position % row_length;
        const int64_t columns = std::min(left, row_length - column);
        const int64_t rows = columns == row_length ? left / row_length : 1;
        const PlacedTile next{{position / row_length, rows, column, columns},
                              start,
                              columns * width};
        if (!pending.has_value() || !Append(*pending, next)) {
          if (pending.has_value()) RETURN_IF_ERROR(filler.Fill(*pending));
          pending = next;
        }
        position += rows * columns;
        start += rows * columns * width;
        left -= rows * columns;
      }
    }
    return pending.has_value() ? filler.Fill(*pending) : absl::OkStatus();
  }

  const std::shared_ptr<const Computation> computation_;
  const Computation::Description& matrix_;
  const std::unique_ptr<KeptGranules> kept_;
};

}  // namespace

FilePtr MakeComputedFile(std::shared_ptr<const Computation> computation) {
  return std::make_shared<const ComputedFile>(std::move(computation));
}

}  // namespace loadstone
