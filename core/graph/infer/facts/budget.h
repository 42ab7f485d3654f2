#ifndef LOADSTONE_CORE_GRAPH_INFER_FACTS_BUDGET_H_
#define LOADSTONE_CORE_GRAPH_INFER_FACTS_BUDGET_H_

#include <algorithm>
#include <cstdint>

#include "core/base/limits.h"

namespace loadstone::graph::ops {

// The longest tensor whose elements are tracked from node to node even when
// some are symbolic: enough for the pads of a tensor of rank 64.
inline constexpr int64_t kMaxTrackedElements = 128;
// The longest tensor that folding reads, computes or makes by repetition.
inline constexpr int64_t kMaxComputedElements = 16384;

// Bounds the work and the output of constant folding for a whole model. A node
// that does not fit stays in the graph, and is computed at run time.
class Budget {
 public:
  // `constant_bytes` is the size of the constants that the model came with.
  explicit Budget(uint64_t constant_bytes)
      : bytes_(kSpareBytes + kCopies * std::min(constant_bytes, kTiB)) {}

  // Whether `count` elements may be read or computed.
  bool SpendElements(int64_t count) {
    const int64_t reserve = count > kMaxTrackedElements ? kShapeReserve : 0;
    if (count > kMaxComputedElements || count > elements_ - reserve) {
      return false;
    }
    elements_ -= count;
    return true;
  }

  // Whether a lazy constant of `size` bytes may be made. It takes no memory,
  // but an export has to write it.
  bool SpendBytes(uint64_t size) {
    if (size > bytes_) return false;
    bytes_ -= size;
    return true;
  }

 private:
  static constexpr uint64_t kSpareBytes = 64 * kMiB;
  static constexpr uint64_t kCopies = 8;
  // Elements that only short tensors may spend. Those hold shapes, so folding
  // large tensors cannot use up what shape inference needs.
  static constexpr int64_t kShapeReserve = 4'000'000;

  int64_t elements_ = 2 * kShapeReserve;
  uint64_t bytes_;
};

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_BUDGET_H_
