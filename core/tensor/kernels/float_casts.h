#ifndef LOADSTONE_CORE_TENSOR_KERNELS_FLOAT_CASTS_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_FLOAT_CASTS_H_

#include <cstddef>

// Casts of `count` elements between buffers that need no alignment. All round
// to the nearest value, ties to even, and give the same bits on every CPU.
namespace loadstone::kernels {

// Floats that take a byte or its low end. Past the largest value, E5M2 gives
// infinity, E8M0 and the Fnuz types give NaN, and the others saturate.
enum class SmallFloat {
  kE4M3,
  kE5M2,
  kE4M3Fnuz,
  kE5M2Fnuz,
  kE2M3,
  kE3M2,
  kE2M1,
  kE8M0,
};

// What NaN becomes in a type of under 8 bits, none of which has one.
inline constexpr char kMissingNan = '\xff';

void F64ToF32(const char* in, char* out, size_t count);
void F16ToF32(const char* in, char* out, size_t count);
void Bf16ToF32(const char* in, char* out, size_t count);
void SmallFloatToF32(SmallFloat type, const char* in, char* out, size_t count);

void F32ToF64(const char* in, char* out, size_t count);
void F32ToF16(const char* in, char* out, size_t count);
void F32ToBf16(const char* in, char* out, size_t count);
void F32ToSmallFloat(SmallFloat type, const char* in, char* out, size_t count);

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_FLOAT_CASTS_H_
