#ifndef LOADSTONE_CORE_TENSOR_LOW_RANK_SUM_H_
#define LOADSTONE_CORE_TENSOR_LOW_RANK_SUM_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/tensor/data_type.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// `scale` times the product of two matrices of floats, or of each pair in a
// batch.
struct LowRankDelta {
  // [batches, rows, rank] and [batches, rank, columns].
  LazyTensor left;
  LazyTensor right;
  double scale = 1;
  // Rounds the delta to the weight's type before it is added.
  bool rounded = false;
};

// `weight` plus `delta`, as `dtype`. The weight may have any shape with as many
// elements as the delta. The arithmetic is in its WorkingType().
absl::StatusOr<LazyTensor> LowRankSum(const LazyTensor& weight,
                                      const LowRankDelta& delta,
                                      DataType dtype);

// All low-rank sums of the process share one cache of recently used factors.
// It holds up to this many bytes, unless LimitFactorCache() says otherwise.
inline constexpr uint64_t kFactorCacheBytes = uint64_t{16} << 20;
void LimitFactorCache(uint64_t bytes);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_LOW_RANK_SUM_H_
