#ifndef LOADSTONE_CORE_TENSOR_SCALED_H_
#define LOADSTONE_CORE_TENSOR_SCALED_H_

#include "absl/status/statusor.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// x * factor + offset for each element x of a floating-point tensor. The two
// numbers, the product and the sum are each rounded to F32, or to F64 for a
// tensor of F64, and the result to the tensor's type. An offset of 0 is not
// added, so that a zero keeps its sign.
absl::StatusOr<LazyTensor> Scaled(const LazyTensor& tensor, double factor,
                                  double offset);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_SCALED_H_
