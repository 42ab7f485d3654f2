#ifndef LOADSTONE_CORE_TENSOR_KERNELS_SCALING_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_SCALING_H_

#include <cstddef>

// These give the same bits on every CPU: each operation is rounded by itself,
// and every NaN that they make is the positive quiet one.
namespace loadstone::kernels {

// Each value becomes value * factor + offset. An offset of -0 adds nothing.
void ScaleAndOffset(float* values, size_t count, float factor, float offset);
void ScaleAndOffset(double* values, size_t count, double factor, double offset);

void DivideBy(float* values, size_t count, float divisor);

// The largest of `least`, which is not negative, and the values' magnitudes.
// NaN if any of them is.
float LargestMagnitude(const float* values, size_t count, float least);

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_SCALING_H_
