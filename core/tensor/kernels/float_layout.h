#ifndef LOADSTONE_CORE_TENSOR_KERNELS_FLOAT_LAYOUT_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_FLOAT_LAYOUT_H_

#include <cstdint>

#include "core/tensor/kernels/float_casts.h"

namespace loadstone::kernels {

// A float narrower than F32 that has a sign and subnormals. Codes are bit
// patterns without the sign.
struct FloatLayout {
  int bits;
  int mantissa_bits;
  int bias;
  int32_t largest_code;
  // What a value past the largest becomes.
  int32_t overflow_code;
  int32_t nan_code;
  // False where the pattern of -0 stands for NaN.
  bool has_negative_zero;

  constexpr int32_t sign_bit() const { return 1 << (bits - 1); }
  constexpr bool has_infinity() const {
    return overflow_code != largest_code && overflow_code != nan_code;
  }
};

inline constexpr FloatLayout kF16Layout = {16,     10,     15,  0x7bff,
                                           0x7c00, 0x7e00, true};

// Indexed by SmallFloat. E8M0 has neither sign nor subnormals, so is not here.
inline constexpr FloatLayout kSmallFloatLayouts[] = {
    {8, 3, 7, 0x7e, 0x7e, 0x7f, true},    // E4M3
    {8, 2, 15, 0x7b, 0x7c, 0x7f, true},   // E5M2
    {8, 3, 8, 0x7f, 0x80, 0x80, false},   // E4M3FNUZ
    {8, 2, 16, 0x7f, 0x80, 0x80, false},  // E5M2FNUZ
    {6, 3, 1, 0x1f, 0x1f, 0xff, true},    // E2M3
    {6, 2, 3, 0x1f, 0x1f, 0xff, true},    // E3M2
    {4, 1, 1, 0x07, 0x07, 0xff, true},    // E2M1
};

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_FLOAT_LAYOUT_H_
