#ifndef LOADSTONE_CORE_TENSOR_FP8_ENCODING_H_
#define LOADSTONE_CORE_TENSOR_FP8_ENCODING_H_

#include <cstdint>
#include <string>

#include "core/tensor/encoding.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// The encoding of a matrix of FP8 `codes` in which each block of `block_rows`
// by `block_columns` is multiplied by an element of the matrix `scales`. A side
// of 0 spans the whole matrix, so 1 by 0 is one scale for each row. Blocks at
// the far edges may be short. The caller has checked the shapes.
Encoding Fp8Encoding(std::string codes_name, LazyTensor codes,
                     std::string scales_name, LazyTensor scales,
                     int64_t block_rows, int64_t block_columns);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_FP8_ENCODING_H_
