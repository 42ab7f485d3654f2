#include "core/tensor/normalized.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/tensor/computation.h"
#include "core/tensor/kernels/low_rank.h"
#include "core/tensor/working_type.h"

namespace loadstone {
namespace {

// One row with each channel's magnitude over its norm. Its inputs are the
// direction and the magnitudes, as T.
template <typename T>
class NormFactors final : public Computation {
 public:
  NormFactors(Description description, int64_t run)
      : Computation(std::move(description)), run_(run) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    ASSIGN_OR_RETURN(T* const factors,
                     memory.Read<T>(input(1), description().columns, tile));
    double* const sums = memory.Scratch<double>(tile.columns);
    std::fill_n(sums, tile.columns, 0.0);
    const int64_t most = std::max<int64_t>(kMostTileElements / run_, 1);
    for (int64_t i = 0; i < tile.columns; i += most) {
      RETURN_IF_ERROR(SumSquares(
          tile.column + i, std::min(most, tile.columns - i), memory, sums + i));
    }
    for (int64_t i = 0; i < tile.columns; ++i)
      factors[i] /= static_cast<T>(std::sqrt(sums[i]));
    return StoreRounded(factors, tile.columns, description().dtype, out);
  }

 private:
  // A row here is one run of every channel. Long runs are cut at fixed places,
  // so a channel's sum does not depend on which others are summed with it.
  absl::Status SumSquares(int64_t first, int64_t channels, TileMemory& memory,
                          double* sums) const {
    const int64_t row_length = description().columns * run_;
    const int64_t all_rows = input(0).element_count() / row_length;
    const int64_t most_rows =
        std::max<int64_t>(kMostTileElements / (channels * run_), 1);
    const size_t mark = memory.Mark();
    for (int64_t row = 0; row < all_rows; row += most_rows) {
      const int64_t rows = std::min(most_rows, all_rows - row);
      for (int64_t start = 0; start < run_; start += kMostTileElements) {
        RETURN_IF_ERROR(memory.context().Check());
        const int64_t piece = std::min(kMostTileElements, run_ - start);
        ASSIGN_OR_RETURN(const T* const values,
                         memory.Read<T>(input(0), row_length,
                                        {row, rows, first * run_ + start,
                                         channels * piece}));
        kernels::AddSquares(values, rows, channels, piece, sums);
        memory.Release(mark);
      }
    }
    return absl::OkStatus();
  }

  const int64_t run_;
};

// Multiplies its first input by the factors that are its second, both as T. A
// row of the matrix is one run or, where runs are single elements, one run of
// every channel.
template <typename T>
class ScaledChannels final : public Computation {
 public:
  ScaledChannels(Description description, int64_t run)
      : Computation(std::move(description)), run_(run) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    ASSIGN_OR_RETURN(T* const values,
                     memory.Read<T>(input(0), description().columns, tile));
    RETURN_IF_ERROR(run_ == 1 ? ScaleColumns(tile, memory, values)
                              : ScaleRows(tile, memory, values));
    return StoreRounded(values, tile.element_count(), description().dtype, out);
  }

 private:
  absl::StatusOr<T*> Factors(int64_t first, int64_t count,
                             TileMemory& memory) const {
    return memory.Read<T>(input(1), input(1).element_count(),
                          {0, 1, first, count});
  }

  absl::Status ScaleColumns(const Tile& tile, TileMemory& memory,
                            T* values) const {
    ASSIGN_OR_RETURN(const T* const factors,
                     Factors(tile.column, tile.columns, memory));
    for (int64_t row = 0; row < tile.rows; ++row, values += tile.columns)
      kernels::MultiplyElements(factors, tile.columns, values);
    return absl::OkStatus();
  }

  absl::Status ScaleRows(const Tile& tile, TileMemory& memory,
                         T* values) const {
    // The tile's channels may wrap around from the last to the first.
    const int64_t channels = input(1).element_count();
    const int64_t first = tile.row % channels;
    const int64_t count = std::min(tile.rows, channels);
    const int64_t before_wrap = std::min(count, channels - first);
    ASSIGN_OR_RETURN(const T* const head, Factors(first, before_wrap, memory));
    const T* tail = head;
    if (count > before_wrap) {
      ASSIGN_OR_RETURN(tail, Factors(0, count - before_wrap, memory));
    }
    for (int64_t row = 0; row < tile.rows; ++row, values += tile.columns) {
      const int64_t i = row % channels;
      kernels::MultiplyAll(i < before_wrap ? head[i] : tail[i - before_wrap],
                           tile.columns, values);
    }
    return absl::OkStatus();
  }

  const int64_t run_;
};

template <typename T>
absl::StatusOr<LazyTensor> NormalizedAs(const LazyTensor& direction,
                                        const LazyTensor& magnitudes,
                                        int64_t run, DataType dtype) {
  // Channels are summed together until each row gives this many adjacent
  // elements, so that the norms of columns take few and long reads.
  constexpr int64_t kAdjacentElements = 4096;
  const int64_t channels = magnitudes.element_count();
  ASSIGN_OR_RETURN(const LazyTensor values, direction.Cast(kWorkingTypeOf<T>));
  ASSIGN_OR_RETURN(const LazyTensor lengths,
                   magnitudes.Cast(kWorkingTypeOf<T>));
  Computation::Description norms = {
      .formula = absl::StrCat("norm factors, runs of ", run),
      .inputs = {values, lengths},
      .dtype = kWorkingTypeOf<T>,
      .rows = 1,
      .columns = channels,
      .granule_columns = std::max<int64_t>(kAdjacentElements / run, 1),
      .kept = true};
  ASSIGN_OR_RETURN(
      const LazyTensor factors,
      LazyTensor::Computed(
          std::make_shared<NormFactors<T>>(std::move(norms), run), {channels}));
  const int64_t columns = run == 1 ? channels : run;
  Computation::Description scaled = {
      .formula = absl::StrCat("scaled channels, runs of ", run),
      .inputs = {values, factors},
      .dtype = dtype,
      .rows = direction.element_count() / columns,
      .columns = columns};
  return LazyTensor::Computed(
      std::make_shared<ScaledChannels<T>>(std::move(scaled), run),
      direction.shape());
}

}  // namespace

absl::StatusOr<LazyTensor> Normalized(const LazyTensor& direction,
                                      const LazyTensor& magnitudes, int64_t run,
                                      DataType dtype) {
  const int64_t count = direction.element_count();
  if (count == 0) return direction.Cast(dtype);
  const int64_t channels = magnitudes.element_count();
  if (run < 1 || channels < 1 || count % run != 0 ||
      count / run % channels != 0) {
    return absl::InternalError("magnitudes do not suit their direction");
  }
  // One channel has all the elements, in a single run.
  if (channels == 1) run = count;
  return WorkingType(direction.dtype()) == DATA_TYPE_F64
             ? NormalizedAs<double>(direction, magnitudes, run, dtype)
             : NormalizedAs<float>(direction, magnitudes, run, dtype);
}

}  // namespace loadstone
