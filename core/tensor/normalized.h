#ifndef LOADSTONE_CORE_TENSOR_NORMALIZED_H_
#define LOADSTONE_CORE_TENSOR_NORMALIZED_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/tensor/data_type.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// `direction` times (`magnitudes` / its Euclidean norms), as `dtype`. Both are
// floats. `magnitudes` has an element for each channel, and the direction's
// elements belong to the channels in turn, `run` of them at a time. So for
// channels along one axis, `run` is the product of the later extents.
//
// The result keeps one factor for each channel once it is computed.
absl::StatusOr<LazyTensor> Normalized(const LazyTensor& direction,
                                      const LazyTensor& magnitudes, int64_t run,
                                      DataType dtype);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_NORMALIZED_H_
