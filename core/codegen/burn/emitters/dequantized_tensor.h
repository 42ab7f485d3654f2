#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_DEQUANTIZED_TENSOR_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_DEQUANTIZED_TENSOR_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::burn {

// `(codes - zero) * scale`, computed in F32. `zero` and `scale` may be null.
// Each has one element, or one for each place along `axis`, or with a `block`
// above 0 one for that many places; otherwise this fails. A negative `axis`
// counts from the end. It also fails for `codes` that are a transpose of such a
// result, or have been through several.
absl::StatusOr<LazyTensor> DequantizedTensor(const LazyTensor& codes,
                                             const LazyTensor* zero,
                                             const LazyTensor* scale,
                                             int64_t axis, int64_t block);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_DEQUANTIZED_TENSOR_H_
