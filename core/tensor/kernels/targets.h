#ifndef LOADSTONE_CORE_TENSOR_KERNELS_TARGETS_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_TARGETS_H_

// Include this before Highway. The kernels wait for memory, so vectors past 256
// bits would only add compile time; and they keep vectors in arrays, which
// those of no fixed size do not allow.
#define HWY_DISABLED_TARGETS                                               \
  (HWY_SSSE3 | HWY_AVX3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | \
   HWY_SVE2_128 | HWY_RVV)

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_TARGETS_H_
