#ifndef LOADSTONE_CORE_TENSOR_KERNELS_BIT_OPERATIONS_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_BIT_OPERATIONS_H_

#include <cstddef>

// Buffers do not overlap and need no alignment. Widths are in bytes.
namespace loadstone::kernels {

void SwapBytes(size_t width, const char* in, char* out, size_t count);
// Negates floats, or conjugates complex numbers.
void FlipTopBits(size_t width, const char* in, char* out, size_t count);
// Wraps around, as torch does.
void NegateIntegers(size_t width, const char* in, char* out, size_t count);

// Gives a byte to each of `count` elements of under 8 `bits`, which start
// `skipped_bits` into the first byte of `in`.
void UnpackBits(int bits, const char* in, int skipped_bits, char* out,
                size_t count);
// The reverse: fills `out_size` bytes, leaving out the low `skipped_bits` of
// the first element, and with zeros after the last.
void PackBits(int bits, const char* in, size_t count, int skipped_bits,
              char* out, size_t out_size);

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_BIT_OPERATIONS_H_
