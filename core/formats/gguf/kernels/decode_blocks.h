#ifndef LOADSTONE_CORE_FORMATS_GGUF_KERNELS_DECODE_BLOCKS_H_
#define LOADSTONE_CORE_FORMATS_GGUF_KERNELS_DECODE_BLOCKS_H_

#include <cstddef>
#include <cstdint>

namespace loadstone::gguf {

// The block types that can be decoded, with their ids in a file.
enum class Codec : uint32_t {
  kQ4_0 = 2,
  kQ4_1 = 3,
  kQ5_0 = 6,
  kQ5_1 = 7,
  kQ8_0 = 8,
  kQ2_K = 10,
  kQ3_K = 11,
  kQ4_K = 12,
  kQ5_K = 13,
  kQ6_K = 14,
  kQ8_K = 15,
  kIQ2_XXS = 16,
  kIQ2_XS = 17,
  kIQ3_XXS = 18,
  kIQ1_S = 19,
  kIQ4_NL = 20,
  kIQ3_S = 21,
  kIQ2_S = 22,
  kIQ4_XS = 23,
  kIQ1_M = 29,
  kTQ1_0 = 34,
  kTQ2_0 = 35,
  kMXFP4 = 39,
  kNVFP4 = 40,
  kQ1_0 = 41,
};

// `count` little-endian blocks, which lie one after another.
struct Blocks {
  const char* bytes;
  size_t count;
  // Of one block.
  size_t size_bytes;
};

// Writes the blocks' elements to `out` as F32. They equal ggml's bit for bit,
// the payloads and signs of NaNs aside. Nothing needs to be aligned or padded.
void DecodeBlocks(Codec codec, Blocks blocks, char* out);

// Multiplies `count` F32 values in place. `count` is a multiple of 8.
void MultiplyFloats(float factor, size_t count, char* values);

}  // namespace loadstone::gguf

#endif  // LOADSTONE_CORE_FORMATS_GGUF_KERNELS_DECODE_BLOCKS_H_
