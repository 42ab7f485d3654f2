#ifndef LOADSTONE_CORE_TENSOR_KERNELS_SCALED_CODES_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_SCALED_CODES_H_

#include <cstddef>
#include <cstdint>

// Each of these decodes `count` codes of one stored row to F32, giving the same
// bits on every CPU. `out` needs no alignment.
namespace loadstone::kernels {

// Makes a value v into (v - zero) * scale + bias. Each `block` values in a row
// take the next element of the three arrays.
struct RowFactors {
  const float* scales;
  // Either may be null.
  const float* zeros = nullptr;
  const float* biases = nullptr;
  size_t block = SIZE_MAX;
  // How many values of the first block come before the row's start.
  size_t phase = 0;
};

// How codes of up to 8 bits lie in little-endian memory.
struct FieldLayout {
  int bits = 0;
  // Whether each 32-bit word ends in unused bits, in place of a part of a code.
  bool pads_words = false;
  // For 4 bits: whether a byte's upper half comes first.
  bool high_first = false;
};

// Gives each code's element of `table`. `in` must have 4 bytes to spare.
void LookUpFields(const uint8_t* in, FieldLayout layout, const float* table,
                  size_t count, float* out);

void ScaleFloats(const float* in, size_t count, const RowFactors& factors,
                 char* out);
// Takes no zeros or biases.
void ScaleE4M3(const uint8_t* in, size_t count, const RowFactors& factors,
               char* out);
// Scales each 4-bit code's element of `table`. Blocks must start at bytes.
void ScaleNibbles(const uint8_t* in, bool high_first, const float* table,
                  size_t count, const RowFactors& factors, char* out);

// Unlike the others, this gives 16-bit values: each 4-bit code's element of a
// table of 16, low nibbles first. Each `block` codes take the next of `tables`.
// `count` and `block` are multiples of kLookedUpTogether.
inline constexpr int kLookedUpTogether = 32;
void LookUpNibbles(const uint8_t* in, const uint16_t* tables, size_t block,
                   size_t count, char* out);

// These give (code - zero) * scale, with a zero and a scale for each code.
//
// GPTQ: a code is `bits` bits of each word, from bit `shift` up.
void ScaleFieldOfWords(const uint32_t* in, int shift, int bits,
                       const float* zeros, const float* scales, size_t count,
                       char* out);
// AWQ: a word holds codes 0, 2, 4, 6, 1, 3, 5, 7. `count` is a multiple of 8.
void ScaleInterleavedNibbles(const uint32_t* in, const float* zeros,
                             const float* scales, size_t count, char* out);

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_SCALED_CODES_H_
