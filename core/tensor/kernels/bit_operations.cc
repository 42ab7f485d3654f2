#include "core/tensor/kernels/bit_operations.h"

#include <cstdint>
#include <cstring>

#include "core/tensor/kernels/words.h"

namespace loadstone::kernels {

void SwapBytes(size_t width, const char* in, char* out, size_t count) {
  WithWord(width, [=]<typename Word>(Word) {
    for (size_t i = 0; i < count; ++i) {
      const uint64_t swapped = __builtin_bswap64(LoadAt<Word>(in, i));
      StoreAt(out, i, static_cast<Word>(swapped >> (64 - 8 * sizeof(Word))));
    }
  });
}

void FlipTopBits(size_t width, const char* in, char* out, size_t count) {
  std::memcpy(out, in, width * count);
  for (size_t i = 1; i <= count; ++i) out[i * width - 1] ^= '\x80';
}

void NegateIntegers(size_t width, const char* in, char* out, size_t count) {
  WithWord(width, [=]<typename Word>(Word) {
    for (size_t i = 0; i < count; ++i) {
      StoreAt(out, i, static_cast<Word>(uint64_t{0} - LoadAt<Word>(in, i)));
    }
  });
}

void UnpackBits(int bits, const char* in, int skipped_bits, char* out,
                size_t count) {
  uint32_t held = LoadAt<uint8_t>(in++, 0) >> skipped_bits;
  int held_bits = 8 - skipped_bits;
  for (size_t i = 0; i < count; ++i) {
    if (held_bits < bits) {
      held |= LoadAt<uint8_t>(in++, 0) << held_bits;
      held_bits += 8;
    }
    out[i] = static_cast<char>(held & ((1U << bits) - 1));
    held >>= bits;
    held_bits -= bits;
  }
}

void PackBits(int bits, const char* in, size_t count, int skipped_bits,
              char* out, size_t out_size) {
  uint32_t held = LoadAt<uint8_t>(in, 0) >> skipped_bits;
  int held_bits = bits - skipped_bits;
  size_t next = 1;
  for (size_t i = 0; i < out_size; ++i) {
    for (; held_bits < 8 && next < count; held_bits += bits) {
      held |= LoadAt<uint8_t>(in, next++) << held_bits;
    }
    out[i] = static_cast<char>(held);
    held >>= 8;
    held_bits -= 8;
  }
}

}  // namespace loadstone::kernels
