#ifndef LOADSTONE_CORE_TENSOR_KERNELS_COPY_MATRIX_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_COPY_MATRIX_H_

#include <cstdint>

namespace loadstone::kernels {

// Strides are in bytes.
struct MatrixAxis {
  int64_t extent;
  int64_t in_stride;
  int64_t out_stride;
};

// Copies a strided matrix of elements of 1, 2, 4, 8 or 16 bytes. It is fast if
// the output is dense along `columns` and the input along either axis, a
// transposition included. The buffers do not overlap and need no alignment.
void CopyMatrix(int64_t width, MatrixAxis rows, MatrixAxis columns,
                const char* in, char* out);

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_COPY_MATRIX_H_
