#ifndef LOADSTONE_CORE_TENSOR_FP8_QUANTIZATION_H_
#define LOADSTONE_CORE_TENSOR_FP8_QUANTIZATION_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/tensor/lazy_tensor.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone {

// What follows the name of the codes in that of their scales.
inline constexpr char kRowScalesSuffix[] = "_scale";
inline constexpr char kBlockScalesSuffix[] = "_scale_inv";

// The side of the blocks that `step` asks for, or 0 for a scale in each row.
inline int64_t Fp8BlockSide(const v1::Quantize& step) {
  if (step.scheme() != v1::Quantize::SCHEME_FP8_BLOCK) return 0;
  return step.block_size() == 0 ? 128 : step.block_size();
}

// A matrix as F8_E4M3 codes, and the scales that multiply them.
struct Fp8Matrix {
  LazyTensor codes;
  LazyTensor scales;
};

// Both take a matrix of F16, BF16 or F32 that is not empty. They give the bits
// of the library that they name, but for the sign and payload of a NaN.

// One scale for each row, in the matrix's type, as compressed-tensors computes.
absl::StatusOr<Fp8Matrix> QuantizeRowsToFp8(const LazyTensor& matrix);

// One F32 scale for each block of `side` by `side`, as transformers'
// Fp8Quantize computes. The blocks at the far edges may be short.
absl::StatusOr<Fp8Matrix> QuantizeBlocksToFp8(const LazyTensor& matrix,
                                              int64_t side);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_FP8_QUANTIZATION_H_
