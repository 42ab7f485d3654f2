#include "core/tensor/low_rank_sum.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "core/base/arithmetic.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/tensor/computation.h"
#include "core/tensor/kernels/low_rank.h"
#include "core/tensor/working_type.h"

namespace loadstone {
namespace {

constexpr int64_t kPanel = kernels::kPanelColumns;
// Each factor is read in blocks of at most this many elements.
constexpr int64_t kFactorBlockElements = int64_t{256} * 1024;
// A block holds one panel at least.
constexpr Limit kMaxAdapterRank{"max-adapter-rank",
                                kFactorBlockElements / kPanel};

// The blocks of right factors that were used last, packed in panels. A tile of
// a wide weight has few rows and needs the whole right factor, so reading that
// anew would take longer than the arithmetic. One instance serves the process,
// which bounds the memory however many adapters are merged. Thread-safe.
class RecentPanels {
 public:
  struct Key {
    bool operator==(const Key&) const = default;

    // From NewOwner().
    uint64_t owner;
    int64_t batch;
    int64_t first_column;
  };
  using Block = std::shared_ptr<const void>;

  static RecentPanels& Instance() {
    static auto* const instance = new RecentPanels;
    return *instance;
  }

  // Never the same twice, so no computation finds another's blocks, not even
  // those of an earlier version of its adapter.
  uint64_t NewOwner() { return ++last_owner_; }

  void set_most_bytes(uint64_t bytes) { most_bytes_ = bytes; }

  // Null if it is not there.
  Block Find(const Key& key) {
    const absl::MutexLock lock(&mutex_);
    const auto found = std::ranges::find(slots_, key, &Slot::key);
    if (found == slots_.end()) return nullptr;
    slots_.splice(slots_.begin(), slots_, found);
    return found->block;
  }

  void Add(const Key& key, Block block, uint64_t bytes) {
    const absl::MutexLock lock(&mutex_);
    slots_.push_front({key, std::move(block), bytes});
    bytes_ += bytes;
    while (bytes_ > most_bytes_ || slots_.size() > kMostSlots) {
      bytes_ -= slots_.back().bytes;
      slots_.pop_back();
    }
  }

 private:
  static constexpr size_t kMostSlots = 128;

  struct Slot {
    Key key;
    Block block;
    uint64_t bytes;
  };

  std::atomic<uint64_t> last_owner_ = 0;
  std::atomic<uint64_t> most_bytes_ = kFactorCacheBytes;
  absl::Mutex mutex_;
  // The most recent first.
  std::list<Slot> slots_;
  uint64_t bytes_ = 0;
};

// Its inputs are the weight and the two factors, all as T. The batches lie
// below each other in the matrix.
template <typename T>
class LowRankComputation final : public Computation {
 public:
  // The delta is rounded to `delta_type`.
  LowRankComputation(Description description, double scale, DataType delta_type)
      : Computation(std::move(description)),
        batch_rows_(input(1).shape()[1]),
        rank_(input(1).shape()[2]),
        block_(kFactorBlockElements / rank_ / kPanel * kPanel),
        scale_(static_cast<T>(scale)),
        delta_type_(delta_type) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    const size_t count = tile.element_count();
    ASSIGN_OR_RETURN(T* const sums,
                     memory.Read<T>(input(0), description().columns, tile));
    if (delta_type_ == kWorkingTypeOf<T>) {
      RETURN_IF_ERROR(AddDelta(tile, memory, sums));
    } else {
      T* const delta = memory.Scratch<T>(count);
      std::fill_n(delta, count, T{0});
      RETURN_IF_ERROR(AddDelta(tile, memory, delta));
      char* const narrow = memory.Scratch<char>(count * sizeof(T));
      RETURN_IF_ERROR(StoreRounded(delta, count, delta_type_, narrow));
      RETURN_IF_ERROR(
          Convert({{Conversion::Kind::kCast, delta_type_, kWorkingTypeOf<T>}},
                  narrow, reinterpret_cast<char*>(delta), count));
      kernels::AddElements(delta, count, sums);
    }
    return StoreRounded(sums, count, description().dtype, out);
  }

 private:
  // Goes through the tile in pieces that take one block of each factor.
  absl::Status AddDelta(const Tile& tile, TileMemory& memory, T* sums) const {
    const int64_t end_row = tile.row + tile.rows;
    const int64_t end_column = tile.column + tile.columns;
    const size_t mark = memory.Mark();
    for (int64_t row = tile.row, rows = 0; row < end_row; row += rows) {
      RETURN_IF_ERROR(memory.context().Check());
      rows = std::min({block_, end_row - row, batch_rows_ - row % batch_rows_});
      ASSIGN_OR_RETURN(const T* const left,
                       memory.Read<T>(input(1), rank_, {row, rows, 0, rank_}));
      for (int64_t column = tile.column; column < end_column;) {
        const int64_t first = column / block_ * block_;
        const int64_t columns = std::min(first + block_, end_column) - column;
        ASSIGN_OR_RETURN(const RecentPanels::Block panels,
                         Panels(row / batch_rows_, first, memory));
        kernels::AddProduct(
            kernels::LowRankProduct<T>{
                left,
                static_cast<const T*>(panels.get()) + (column - first) * rank_,
                static_cast<size_t>(rows), static_cast<size_t>(rank_),
                static_cast<size_t>(columns), scale_},
            sums + (row - tile.row) * tile.columns + (column - tile.column),
            tile.columns);
        column += columns;
      }
      memory.Release(mark);
    }
    return absl::OkStatus();
  }

  // The block of the right factor that starts at `first_column`.
  absl::StatusOr<RecentPanels::Block> Panels(int64_t batch,
                                             int64_t first_column,
                                             TileMemory& memory) const {
    RecentPanels& recent = RecentPanels::Instance();
    const RecentPanels::Key key = {owner_, batch, first_column};
    if (RecentPanels::Block found = recent.Find(key)) return found;
    const int64_t row_length = description().columns;
    const int64_t columns = std::min(block_, row_length - first_column);
    const size_t mark = memory.Mark();
    ASSIGN_OR_RETURN(
        const T* const right,
        memory.Read<T>(input(2), row_length,
                       {batch * rank_, rank_, first_column, columns}));
    const auto panels =
        std::make_shared<std::vector<T>>(RoundUp(columns, kPanel) * rank_);
    for (int64_t column = 0; column < columns; column += kPanel) {
      for (int64_t k = 0; k < rank_; ++k) {
        std::memcpy(panels->data() + column * rank_ + k * kPanel,
                    right + k * columns + column,
                    std::min(kPanel, columns - column) * sizeof(T));
      }
    }
    memory.Release(mark);
    RecentPanels::Block block(panels, panels->data());
    recent.Add(key, block, panels->size() * sizeof(T));
    return block;
  }

  const int64_t batch_rows_;
  const int64_t rank_;
  // The rows of a block of the left factor, and the columns of the right's.
  const int64_t block_;
  const T scale_;
  const DataType delta_type_;
  const uint64_t owner_ = RecentPanels::Instance().NewOwner();
};

}  // namespace

void LimitFactorCache(uint64_t bytes) {
  RecentPanels::Instance().set_most_bytes(bytes);
}

absl::StatusOr<LazyTensor> LowRankSum(const LazyTensor& weight,
                                      const LowRankDelta& delta,
                                      DataType dtype) {
  const Shape& left = delta.left.shape();
  const Shape& right = delta.right.shape();
  if (left.size() != 3 || right.size() != 3 || left[0] != right[0] ||
      left[2] != right[1] || left[2] < 1) {
    return absl::InternalError("two factors do not make a product");
  }
  RETURN_IF_ERROR(kMaxAdapterRank.Check(left[2], "the adapter's rank"));
  const DataType working = WorkingType(weight.dtype());
  const DataType delta_type = delta.rounded ? weight.dtype() : working;
  Computation::Description description = {
      .formula = absl::StrFormat("low-rank sum, %a times %s", delta.scale,
                                 DataTypeName(delta_type)),
      .dtype = dtype,
      .rows = left[0] * left[1],
      .columns = right[2],
      .granule_columns = kPanel,
      .cost = 2 * left[2]};
  for (const LazyTensor* input : {&weight, &delta.left, &delta.right}) {
    ASSIGN_OR_RETURN(LazyTensor widened, input->Cast(working));
    description.inputs.push_back(std::move(widened));
  }
  if (working == DATA_TYPE_F64) {
    return LazyTensor::Computed(
        std::make_shared<LowRankComputation<double>>(std::move(description),
                                                     delta.scale, delta_type),
        weight.shape());
  }
  return LazyTensor::Computed(
      std::make_shared<LowRankComputation<float>>(std::move(description),
                                                  delta.scale, delta_type),
      weight.shape());
}

}  // namespace loadstone
