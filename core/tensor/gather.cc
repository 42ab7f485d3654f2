#include "core/tensor/gather.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/tensor/kernels/bit_operations.h"
#include "core/tensor/kernels/copy_matrix.h"

namespace loadstone {
namespace {

// A tile takes half of a common L2 cache.
constexpr int64_t kTileBytes = 256 * kKiB;
// A transposed tile needs many input rows, and cutting those short costs reads.
constexpr int64_t kTransposedTileBytes = 1 * kMiB;
// A transposed tile writes runs of at least this many elements.
constexpr int64_t kLeastOutputRun = 128;
// Copying a gap this small costs less than one more read.
constexpr int64_t kLargestMergedGap = 1 * kKiB;
// Runs of this length are read straight to their place. Shorter ones go through
// a tile, so that one read can cover several.
constexpr int64_t kLeastDirectRunBytes = 4 * kKiB;
// Rows with fewer elements than this are packed together before they are
// converted.
constexpr int64_t kLeastConvertedRow = 32;
constexpr size_t kMostQueuedRanges = 4096;
constexpr uint64_t kMostQueuedBytes = 64 * kMiB;

absl::Span<const BoxAxis> OuterAxes(const Box& box) {
  return absl::MakeConstSpan(box.axes).first(
      box.axes.empty() ? 0 : box.axes.size() - 1);
}

BoxAxis InnerAxis(const Box& box) {
  return box.axes.empty() ? BoxAxis{1, 1, 1} : box.axes.back();
}

// How to read a box whose axes are in file order. The inner axes, whose gaps
// are small, are covered by one range of the file, gaps included. There is one
// such range for each index along the first `outer_axes` axes.
//
// For 4 columns of a matrix of 100 rows: if the rows are 8 floats long, that is
// one range of 796 elements. If they are 4,096 long, it is 100 ranges of 4.
struct ReadPlan {
  size_t outer_axes;
  int64_t range_length = 1;
  int64_t range_count = 1;
};

ReadPlan PlanReads(const Box& box, int bits) {
  ReadPlan plan{.outer_axes = box.axes.size()};
  for (; plan.outer_axes > 0; --plan.outer_axes) {
    const BoxAxis& axis = box.axes[plan.outer_axes - 1];
    const int64_t gap = axis.in_stride - plan.range_length;
    if (axis.extent > 1 && gap * bits > kLargestMergedGap * 8) break;
    plan.range_length += (axis.extent - 1) * axis.in_stride;
  }
  for (size_t i = 0; i < plan.outer_axes; ++i) {
    plan.range_count *= box.axes[i].extent;
  }
  return plan;
}

// Chooses the size of the tiles, and returns the first. It halves the outermost
// axes first, so that reads stay long, until both the tile and the ranges that
// hold it fit the cache. The axis that is contiguous in the output is cut short
// only as a last resort, since writes must stay long too.
Box FirstTile(Box box, DataType stored, int64_t out_width) {
  const int64_t in_width = UnpackedWidth(stored);
  const int64_t most_bytes =
      InnerAxis(box).out_stride == 1 ? kTileBytes : kTransposedTileBytes;
  const auto fits = [&] {
    const ReadPlan plan = PlanReads(box, BitWidth(stored));
    return box.element_count() <= most_bytes / std::max(in_width, out_width) &&
           plan.range_length <= most_bytes / in_width / plan.range_count;
  };
  for (const bool keep_output_runs : {true, false}) {
    for (BoxAxis& axis : box.axes) {
      const int64_t least =
          keep_output_runs && axis.out_stride == 1 ? kLeastOutputRun : 1;
      while (axis.extent > least) {
        if (fits()) return box;
        axis.extent = std::bit_ceil<uint64_t>(axis.extent) / 2;
      }
    }
  }
  return box;
}

// Copies a box within memory. The axes with the smallest output stride and the
// smallest input stride form a matrix for the kernel; the rest are loops.
void CopyBox(const char* in, Box box, int64_t width, char* out) {
  box.Simplify();
  const auto take_axis = [&box](int64_t BoxAxis::* stride) {
    if (box.axes.empty()) return BoxAxis{1, 1, 1};
    auto* least = std::min_element(box.axes.begin(), box.axes.end(),
                                   [stride](const auto& a, const auto& b) {
                                     return a.*stride < b.*stride;
                                   });
    const BoxAxis axis = *least;
    box.axes.erase(least);
    return axis;
  };
  const BoxAxis columns = take_axis(&BoxAxis::out_stride);
  const BoxAxis rows = take_axis(&BoxAxis::in_stride);
  const auto in_bytes = [width](const BoxAxis& axis) {
    return kernels::MatrixAxis{axis.extent, axis.in_stride * width,
                               axis.out_stride * width};
  };
  ForEachIndex(box.axes, box.in_offset, box.out_offset,
               [&](int64_t from, int64_t to) {
                 kernels::CopyMatrix(width, in_bytes(rows), in_bytes(columns),
                                     in + from * width, out + to * width);
                 return true;
               });
}

// Converts a box whose innermost axis is contiguous, one row at a time.
absl::Status ConvertRows(const char* in, const Box& box,
                         absl::Span<const Conversion> chain, char* out) {
  const int64_t in_width = UnpackedWidth(chain.back().from);
  const int64_t out_width = UnpackedWidth(chain.front().to);
  const int64_t length = InnerAxis(box).extent;
  absl::Status status;
  ForEachIndex(OuterAxes(box), box.in_offset, box.out_offset,
               [&](int64_t from, int64_t to) {
                 status = Convert(chain, in + from * in_width,
                                  out + to * out_width, length);
                 return status.ok();
               });
  return status;
}

}  // namespace

char* Gatherer::Scratch::Reserve(size_t size) {
  if (size > size_) {
    bytes_ = std::make_unique_for_overwrite<char[]>(size);
    size_ = size;
  }
  return bytes_.get();
}

absl::Status Gatherer::Gather(const Recipe& recipe, Box box,
                              absl::Span<const Conversion> chain, char* out) {
  // Put the axes in file order: the largest input stride outermost.
  std::sort(box.axes.begin(), box.axes.end(),
            [](const BoxAxis& a, const BoxAxis& b) {
              return a.in_stride != b.in_stride ? a.in_stride > b.in_stride
                                                : a.out_stride > b.out_stride;
            });
  box.Simplify();
  if (IsScattered(recipe, box)) return scattered_.Add(recipe, box, chain, out);
  const int64_t width =
      UnpackedWidth(chain.empty() ? recipe.dtype() : chain.front().to);
  if (const BoxAxis inner = InnerAxis(box);
      chain.empty() && BitWidth(recipe.dtype()) >= 8 && inner.IsContiguous() &&
      (box.IsRun() || inner.extent * width >= kLeastDirectRunBytes)) {
    return ReadRuns(recipe, box, out);
  }

  const Box first = FirstTile(box, recipe.dtype(), width);
  absl::InlinedVector<int64_t, 4> start(box.axes.size(), 0);
  while (true) {
    Box tile = box;
    for (size_t i = 0; i < start.size(); ++i) {
      BoxAxis& axis = tile.axes[i];
      tile.in_offset += start[i] * axis.in_stride;
      tile.out_offset += start[i] * axis.out_stride;
      axis.extent = std::min(first.axes[i].extent, axis.extent - start[i]);
    }
    tile.Simplify();
    ASSIGN_OR_RETURN(const char* in, Stage(recipe, tile));
    if (chain.empty()) {
      CopyBox(in, tile, width, out);
    } else {
      RETURN_IF_ERROR(ConvertTile(in, tile, chain, out));
    }

    // Advance to the next tile as an odometer does, innermost axis first.
    size_t axis = start.size();
    for (; axis > 0; --axis) {
      start[axis - 1] += first.axes[axis - 1].extent;
      if (start[axis - 1] < box.axes[axis - 1].extent) break;
      start[axis - 1] = 0;
    }
    if (axis == 0) return absl::OkStatus();
  }
}

bool Gatherer::IsScattered(const Recipe& recipe, const Box& box) {
  // A box with fewer elements than this for each of its reads is sparse.
  constexpr int64_t kLeastElementsPerRead = 16;
  // A slice or a transpose has a few such boxes at its edges, which are not
  // worth sorting.
  constexpr int kMostSparseBoxes = 16;
  const int bits = BitWidth(recipe.dtype());
  if (bits < 8 || recipe.As<Recipe::Stored>()->file->InMemory().has_value() ||
      box.element_count() / PlanReads(box, bits).range_count >=
          kLeastElementsPerRead) {
    return false;
  }
  if (sparse_boxes_ < kMostSparseBoxes) ++sparse_boxes_;
  return sparse_boxes_ == kMostSparseBoxes;
}

absl::Status Gatherer::Flush() {
  RETURN_IF_ERROR(FlushQueue());
  return scattered_.Flush();
}

absl::Status Gatherer::FlushQueue() {
  if (queued_.empty()) return absl::OkStatus();
  absl::Status status =
      queued_.size() == 1
          ? queued_file_->Read(queued_[0].offset, queued_[0].destination,
                               context_, read_ahead_)
          : queued_file_->Read(queued_, context_);
  // Unlike clear(), this keeps the memory.
  queued_.resize(0);
  queued_bytes_ = 0;
  return status;
}

absl::Status Gatherer::Enqueue(const ByteFile& file, uint64_t offset,
                               absl::Span<char> destination) {
  if (queued_file_ != &file || queued_.size() == kMostQueuedRanges ||
      queued_bytes_ >= kMostQueuedBytes) {
    RETURN_IF_ERROR(FlushQueue());
    queued_file_ = &file;
  }
  queued_.push_back({offset, destination});
  queued_bytes_ += destination.size();
  return absl::OkStatus();
}

absl::Status Gatherer::ReadRuns(const Recipe& recipe, const Box& box,
                                char* out) {
  const Recipe::Stored& stored = *recipe.As<Recipe::Stored>();
  const int64_t width = UnpackedWidth(recipe.dtype());
  const size_t run_bytes = InnerAxis(box).extent * width;
  absl::Status status;
  ForEachIndex(OuterAxes(box), box.in_offset, box.out_offset,
               [&](int64_t from, int64_t to) {
                 status = Enqueue(*stored.file, stored.offset + from * width,
                                  {out + to * width, run_bytes});
                 return status.ok();
               });
  return status;
}

absl::StatusOr<const char*> Gatherer::Stage(const Recipe& recipe, Box& tile) {
  const Recipe::Stored& stored = *recipe.As<Recipe::Stored>();
  const int bits = BitWidth(recipe.dtype());
  if (const std::optional<absl::string_view> bytes = stored.file->InMemory();
      bytes.has_value() && bits >= 8) {
    RETURN_IF_ERROR(context_.Check());
    return bytes->data() + stored.offset;
  }

  // A box over the ranges: its input is where each starts in the file, and its
  // output is the range's number in the staging memory.
  const ReadPlan plan = PlanReads(tile, bits);
  Box ranges{.in_offset = tile.in_offset,
             .axes = {tile.axes.begin(), tile.axes.begin() + plan.outer_axes}};
  ranges.PackOutput();
  const int64_t width = UnpackedWidth(recipe.dtype());
  // Packed elements can straddle one byte more than they would fill.
  const int64_t pitch = plan.range_length + (bits < 8 ? 1 : 0);
  const int64_t total_bytes = plan.range_count * pitch * width;

  char* const staged = staged_.Reserve(total_bytes);
  char* const raw = bits < 8 ? packed_.Reserve(total_bytes) : staged;
  absl::Status status;
  ForEachIndex(ranges.axes, ranges.in_offset, 0, [&](int64_t from, int64_t i) {
    const int64_t begin = from * bits / 8;
    const int64_t end = CeilDivide((from + plan.range_length) * bits, 8);
    status = Enqueue(*stored.file, stored.offset + begin,
                     absl::MakeSpan(raw + i * pitch * width, end - begin));
    return status.ok();
  });
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(FlushQueue());
  if (bits < 8) {
    ForEachIndex(ranges.axes, ranges.in_offset, 0,
                 [&](int64_t from, int64_t i) {
                   kernels::UnpackBits(bits, raw + i * pitch, from * bits % 8,
                                       staged + i * pitch, plan.range_length);
                   return true;
                 });
  }

  tile.in_offset = 0;
  for (size_t i = 0; i < plan.outer_axes; ++i) {
    tile.axes[i].in_stride = ranges.axes[i].out_stride * pitch;
  }
  return staged;
}

// Converts only the tile's own elements. A gap that was read along with them
// might hold a value that the cast refuses.
absl::Status Gatherer::ConvertTile(const char* in, const Box& tile,
                                   absl::Span<const Conversion> chain,
                                   char* out) {
  const BoxAxis inner = InnerAxis(tile);
  const bool has_rows = inner.in_stride == 1 &&
                        (inner.extent >= kLeastConvertedRow || tile.IsRun());
  if (has_rows && inner.out_stride == 1) {
    return ConvertRows(in, tile, chain, out);
  }

  // The tile is not contiguous on both sides, and Convert() needs that. So
  // convert into dense scratch memory, and copy from there to the output.
  const int64_t count = tile.element_count();
  const int64_t out_width = UnpackedWidth(chain.front().to);
  char* const converted = converted_.Reserve(count * out_width);
  Box packing = tile;
  packing.PackOutput();
  if (has_rows) {
    RETURN_IF_ERROR(ConvertRows(in, packing, chain, converted));
  } else {
    const int64_t in_width = UnpackedWidth(chain.back().from);
    char* const packed = packed_.Reserve(count * in_width);
    CopyBox(in, packing, in_width, packed);
    RETURN_IF_ERROR(Convert(chain, packed, converted, count));
  }
  Box unpacking = tile;
  unpacking.PackInput();
  CopyBox(converted, unpacking, out_width, out);
  return absl::OkStatus();
}

}  // namespace loadstone
