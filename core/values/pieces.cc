#include "core/values/pieces.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/tensor/conversion.h"
#include "core/tensor/kernels/reductions.h"

namespace loadstone::values {
namespace {

// These bound the memory of one cut, and the size of one tensor's report.
constexpr int64_t kLongestAxisToCut = 1 << 20;
constexpr int kMostSlices = 512;

struct HashSums {
  // Entry i is the sum for the indices below i along the axis.
  std::vector<uint64_t> below;
  bool uniform = true;
};

// Sums along an axis of `extent` whose index steps every `stride` elements.
absl::StatusOr<HashSums> SumHashes(const NamedTensor& named, int64_t extent,
                                   int64_t stride, Scan& scan) {
  HashSums sums = {std::vector<uint64_t>(extent + 1)};
  std::vector<uint64_t> hashes;
  std::optional<uint64_t> first_hash;
  int64_t index = 0;
  int64_t left_at_index = stride;
  ChunkReader& reader = scan.first();
  for (reader.Start(*named.tensor, named.name); !reader.done();) {
    RETURN_IF_ERROR(reader.Next());
    hashes.resize(reader.element_count());
    kernels::HashElements(UnpackedWidth(reader.dtype()),
                          reader.elements().data(), hashes.data(),
                          hashes.size());
    if (!first_hash.has_value()) first_hash = hashes[0];
    sums.uniform = sums.uniform && absl::c_all_of(hashes, [&](uint64_t hash) {
                     return hash == *first_hash;
                   });
    const uint64_t* const end = hashes.data() + hashes.size();
    for (const uint64_t* at = hashes.data(); at != end;) {
      const int64_t run = std::min<int64_t>(left_at_index, end - at);
      sums.below[index + 1] += std::accumulate(at, at + run, uint64_t{0});
      at += run;
      left_at_index -= run;
      if (left_at_index > 0) continue;
      left_at_index = stride;
      if (++index == extent) index = 0;
    }
  }
  std::partial_sum(sums.below.begin(), sums.below.end(), sums.below.begin());
  return sums;
}

// The signatures of a tensor's slices along one axis.
struct SliceSignatures {
  Signature Of(int64_t start, int64_t stop) const {
    return {dtype, (stop - start) * elements_per_index,
            sums.below[stop] - sums.below[start]};
  }

  DataType dtype;
  int64_t elements_per_index;
  HashSums sums;
};

// The bounds of the fewest slices, each of one of `lengths`, that all have
// their signatures in `others`. Empty if there are none.
absl::StatusOr<Bounds> FewestSlices(const SliceSignatures& signatures,
                                    const std::vector<int64_t>& lengths,
                                    int64_t extent, const PieceIndex& others,
                                    const Context& context) {
  // A breadth-first search over the places where a slice can end. For each that
  // was reached, `start_of` has where that slice starts.
  constexpr int32_t kUnreached = -1;
  std::vector<int32_t> start_of(extent + 1, kUnreached);
  std::vector<int32_t> frontier = {0};
  for (int depth = 0; depth < kMostSlices && start_of.back() == kUnreached;
       ++depth) {
    for (const int32_t start : std::exchange(frontier, {})) {
      RETURN_IF_ERROR(context.Check());
      for (const int64_t length : lengths) {
        const int64_t stop = start + length;
        if (stop <= extent && start_of[stop] == kUnreached &&
            others.Find(signatures.Of(start, stop)) != nullptr) {
          start_of[stop] = start;
          frontier.push_back(static_cast<int32_t>(stop));
        }
      }
    }
  }
  if (start_of.back() == kUnreached) return Bounds();
  Bounds bounds = {extent};
  while (bounds.back() != 0) bounds.push_back(start_of[bounds.back()]);
  absl::c_reverse(bounds);
  return bounds;
}

absl::StatusOr<std::vector<Piece>> CutAlong(const Piece& whole, int axis,
                                            Bounds bounds,
                                            const PieceIndex& others,
                                            Scan& scan) {
  const LazyTensor& tensor = whole.tensor;
  const int64_t extent = tensor.shape()[axis];
  const int64_t per_index = tensor.element_count() / extent;
  std::vector<int64_t> lengths;
  for (const int64_t count : others.CountsOf(tensor.dtype())) {
    if (count > 0 && count < tensor.element_count() && count % per_index == 0) {
      lengths.push_back(count / per_index);
    }
  }
  std::vector<Piece> slices;
  if (lengths.empty() || extent > kLongestAxisToCut) return slices;
  SliceSignatures signatures = {tensor.dtype(), per_index};
  ASSIGN_OR_RETURN(signatures.sums, SumHashes(*whole.whole, extent,
                                              axis == 0 ? per_index : 1, scan));
  if (bounds.empty()) {
    ASSIGN_OR_RETURN(bounds, FewestSlices(signatures, lengths, extent, others,
                                          scan.context()));
  }
  if (bounds.empty() || bounds.back() != extent) return slices;

  for (size_t i = 0; i + 1 < bounds.size(); ++i) {
    const Signature signature = signatures.Of(bounds[i], bounds[i + 1]);
    if (others.Find(signature) == nullptr) return std::vector<Piece>();
    v1::TensorOrigin::Range range;
    range.set_axis(axis);
    range.set_start(bounds[i]);
    range.set_stop(bounds[i + 1]);
    ASSIGN_OR_RETURN(LazyTensor slice,
                     tensor.Slice(axis, range.start(), range.stop()));
    slices.push_back({whole.whole, std::move(slice), signature, whole.uniform,
                      range, static_cast<int>(i)});
  }
  RETURN_IF_ERROR(scan.Reserve(slices.size() * PieceBytes(*whole.whole)));
  return slices;
}

}  // namespace

PieceIndex::PieceIndex(const std::vector<Piece>& pieces) {
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Signature& signature = pieces[i].signature;
    positions_[signature].push_back(i);
    counts_[signature.dtype].insert(signature.element_count);
  }
}

const std::vector<size_t>* PieceIndex::Find(const Signature& signature) const {
  const auto found = positions_.find(signature);
  return found == positions_.end() ? nullptr : &found->second;
}

const std::set<int64_t>& PieceIndex::CountsOf(DataType dtype) const {
  static const auto* const none = new std::set<int64_t>();
  const auto found = counts_.find(dtype);
  return found == counts_.end() ? *none : found->second;
}

uint64_t PieceBytes(const NamedTensor& named) {
  return kKiB + 8 * named.name.size() + 64 * named.tensor->shape().size();
}

absl::StatusOr<Piece> WholePiece(const NamedTensor& named, Scan& scan) {
  const LazyTensor& tensor = *named.tensor;
  const int64_t count = tensor.element_count();
  ASSIGN_OR_RETURN(const HashSums sums, SumHashes(named, 1, count, scan));
  return Piece{&named,
               tensor,
               {tensor.dtype(), count, sums.below[1]},
               sums.uniform && count > 1};
}

absl::StatusOr<std::vector<Piece>> CutToMatch(const Piece& whole,
                                              const Bounds& bounds,
                                              const PieceIndex& others,
                                              Scan& scan) {
  if (whole.tensor.element_count() < 2) return std::vector<Piece>();
  ASSIGN_OR_RETURN(std::vector<Piece> slices,
                   CutAlong(whole, 0, bounds, others, scan));
  if (!slices.empty() || whole.tensor.rank() == 1) return slices;
  return CutAlong(whole, whole.tensor.rank() - 1, bounds, others, scan);
}

}  // namespace loadstone::values
