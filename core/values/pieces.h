#ifndef LOADSTONE_CORE_VALUES_PIECES_H_
#define LOADSTONE_CORE_VALUES_PIECES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/tensor/named_tensor.h"
#include "core/values/scan.h"
#include "loadstone/v1/values.pb.h"

// Finds tensors, and slices of them, that may hold the same elements.
//
// The signature of a piece is the sum of its elements' hashes. It is the same
// for any order of the elements, so one reading finds a tensor however it was
// transposed. And it adds up, so one reading gives the signature of every slice
// along an axis. Equal signatures are only a lead, to be checked on the bytes.
namespace loadstone::values {

struct Signature {
  DataType dtype;
  int64_t element_count;
  uint64_t sum;

  bool operator==(const Signature&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Signature& signature) {
    return H::combine(std::move(state), signature.dtype,
                      signature.element_count, signature.sum);
  }
};

// A tensor of a view, or one of the slices that it was cut into.
struct Piece {
  const NamedTensor* whole;
  LazyTensor tensor;
  Signature signature;
  // All the elements of `whole` are the same, and there are several.
  bool uniform = false;
  // Set for a slice, which is the whole's slice number `ordinal`.
  std::optional<v1::TensorOrigin::Range> slice;
  int ordinal = 0;
};

// Pieces by their signature.
class PieceIndex {
 public:
  explicit PieceIndex(const std::vector<Piece>& pieces);

  // Positions in `pieces`, in order. Null if there are none.
  const std::vector<size_t>* Find(const Signature& signature) const;
  // The element counts that pieces of this type have.
  const std::set<int64_t>& CountsOf(DataType dtype) const;

 private:
  absl::flat_hash_map<Signature, std::vector<size_t>> positions_;
  std::map<DataType, std::set<int64_t>> counts_;
};

// About what a diff holds for `named`, or for each slice of it, in its search,
// its report and its steps.
uint64_t PieceBytes(const NamedTensor& named);

// Reads `named`, which must outlive the result.
absl::StatusOr<Piece> WholePiece(const NamedTensor& named, Scan& scan);

// Where each slice starts, and where the last one ends.
using Bounds = std::vector<int64_t>;

// Cuts `whole` along its first or last axis into slices that all have their
// signatures in `others`: at `bounds` or, if that is empty, into the fewest.
// Empty if there is no such way. Reserves the slices' memory.
absl::StatusOr<std::vector<Piece>> CutToMatch(const Piece& whole,
                                              const Bounds& bounds,
                                              const PieceIndex& others,
                                              Scan& scan);

}  // namespace loadstone::values

#endif  // LOADSTONE_CORE_VALUES_PIECES_H_
